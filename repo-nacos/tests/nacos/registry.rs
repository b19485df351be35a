//! The skill registry.

use skillstack_core::{
    Bytes, ErrorKind, File, Package,
    backend::{Context, SkillRepository},
};
use skillstack_nacos::{NacosRegistry, Release};

use crate::{
    fake::{Fake, Published, Version, answer},
    support::*,
};

const VERSIONS: [Version; 2] = [Version::V3_2, Version::V3_3];

/// `pdf` has versions 1, which is `stable`, and 2. `csv` has version 1.
async fn stocked(version: Version) -> Fake {
    let fake = Fake::start(version).await;
    let mut state = fake.state();
    state.publish(&skill("pdf", "1"), "v1").labels.insert("stable".into(), "v1".into());
    state.publish(&skill("pdf", "2"), "v2");
    state.publish(&skill("csv", "1"), "v1");
    state.publish(&skill("disabled", "1"), "v1").is_disabled = true;
    state.skills.insert("draft".into(), Published::default());
    drop(state);
    fake
}

fn downloads(fake: &Fake) -> usize {
    fake.take_calls().iter().filter(|call| call.trim_end().ends_with("/ai/skills")).count()
}

#[tokio::test]
async fn versions_and_labels_choose_what_is_served() {
    for version in VERSIONS {
        let fake = stocked(version).await;
        for (options, expected, warnings) in [
            ("", &["csv=1", "pdf=2"][..], 0),
            ("label=stable", &["pdf=1"], 0),
            ("version=v2", &["pdf=2"], 0),
            ("label=stable&version.csv=v1", &["csv=1", "pdf=1"], 0),
            ("label.pdf=mistyped", &["csv=1"], 1),
            ("names=pdf,absent", &["pdf=2"], 1),
            ("namespace=mistyped", &[], 1),
        ] {
            let source =
                format!("nacos-registry://tester:p@ss w%2Ford%231@127.0.0.1:{}#{options}", fake.port);
            let listing = list(&NacosRegistry::from_url(&source).unwrap()).await.unwrap();
            assert_eq!(summary(&listing), expected, "{options}");
            assert_eq!(
                listing.warnings.iter().filter(|it| it.message().contains("private")).count(),
                warnings
            );
        }
    }
}

#[tokio::test]
async fn a_listing_has_the_published_front_matter() {
    let fake = Fake::start(Version::V3_3).await;
    let guarded = "---\ndescription: Online.\ndisable-model-invocation: true\nversion: 1.0.0\n---\n";
    fake.state().publish(&Package::new("deploy", guarded), "1.0.0");
    let registry = NacosRegistry::new(fake.client());
    let listing = list(&registry).await.unwrap();
    assert_eq!(summary(&listing), ["deploy=Online."]);
    assert!(
        listing.entries()[0].front_matter().unwrap().disable_model_invocation()
            && registry.writer().is_none()
    );
}

#[tokio::test]
async fn a_loaded_skill_weighs_as_much_as_the_zip_that_it_holds() {
    let fake = Fake::start(Version::V3_3).await;
    let noise = Vec::from_iter(std::iter::repeat_with(|| fastrand::u8(..)).take(100_000));
    fake.state().publish(&skill("pdf", "1").with_files([File::new("noise", noise).unwrap()]), "v1");
    let registry = NacosRegistry::new(fake.client());
    let listing = list(&registry).await.unwrap();
    let manifest = registry.load(&listing.entries()[0], &Context::default()).await.unwrap();
    assert!((100_000..110_000).contains(&manifest.handle_bytes), "{}", manifest.handle_bytes);
}

#[tokio::test]
async fn a_refresh_downloads_only_what_has_changed() {
    for version in VERSIONS {
        let fake = stocked(version).await;
        for number in 0..250 {
            fake.state()
                .publish(&Package::new(format!("z{number}"), "---\ndescription: Filler.\n---\n"), "v1");
        }
        let registry = NacosRegistry::new(fake.client());
        let first = list(&registry).await.unwrap();
        assert_eq!((first.entries().len(), downloads(&fake)), (252, 252));
        assert!(relist(&registry, &first).await.is_none());
        assert_eq!(fake.take_calls().len(), 3);

        fake.state().publish(&skill("pdf", "3"), "v3");
        // As if it was deleted and uploaded again under the same version.
        fake.state().publish(&skill("csv", "again"), "v1");
        let second = relist(&registry, &first).await.unwrap();
        assert_eq!(
            (&summary(&second)[..2], downloads(&fake)),
            (&["csv=again".into(), "pdf=3".into()][..], 2)
        );
        assert_eq!(package_in(&registry, &from_disk(&first), "pdf").await, Ok(skill("pdf", "2")));
        assert_fails(package_in(&registry, &first, "csv").await, ErrorKind::Changed, "csv/SKILL.md");
    }
}

#[tokio::test]
async fn without_a_login_the_search_or_given_names_serve() {
    for version in VERSIONS {
        let fake = stocked(version).await;
        fake.state().is_open_to_clients = true;
        let mut registry = NacosRegistry::new(fake.anonymous()).with_release(Release::Label("latest".into()));
        if version == Version::V3_2 {
            assert_fails(list(&registry).await, ErrorKind::Denied, "needs a login");
            registry = registry.with_names(["pdf", "csv"]);
        }
        let listing = list(&registry).await.unwrap();
        assert_eq!(package_in(&registry, &listing, "pdf").await, Ok(skill("pdf", "2")));
        assert!(relist(&registry, &listing).await.is_none());
        fake.state().publish(&skill("pdf", "3"), "v3");
        fake.state().skills.remove("csv");
        assert_eq!(summary(&relist(&registry, &listing).await.unwrap()), ["pdf=3"]);
    }
}

#[tokio::test]
async fn a_bad_zip_or_a_failing_download_costs_one_skill() {
    let fake = stocked(Version::V3_3).await;
    let registry = NacosRegistry::new(fake.client());
    let before = list(&registry).await.unwrap();
    for (name, path) in [("escape", "../../outside"), ("hollow", "README.md")] {
        let files = vec![(path.to_owned(), Bytes::new())];
        fake.state().publish(&skill(name, "1"), "v1").versions.insert("v1".into(), files);
    }
    fake.state().publish(&skill("pdf", "3"), "v3");
    fake.intercept(|call, _| answer(500, "storage error").filter(|_| call.get("name") == "pdf"));
    let mut expected = ["csv=1", "escape!Invalid", "hollow!Damaged", "pdf!Unavailable"];
    let failed = list(&registry).await.unwrap();
    assert_eq!(summary(&failed), expected);
    expected[3] = "pdf=2";
    assert_eq!(summary(&relist(&registry, &before).await.unwrap()), expected);

    fake.intercept(|call, _| answer(500, "storage error").filter(|_| !call.get("name").is_empty()));
    assert_fails(list(&registry).await, ErrorKind::Unavailable, "storage error");
    fake.intercept(|call, _| answer(403, "authorization failed!").filter(|_| call.get("name") == "pdf"));
    assert_eq!(summary(&list(&registry).await.unwrap())[3], "pdf!Denied");
    fake.intercept(|_, _| None);
    assert_eq!(summary(&relist(&registry, &failed).await.unwrap())[3], "pdf=3");
}

#[tokio::test]
async fn a_server_without_a_registry_is_a_wrong_setting() {
    for version in DIALECTS {
        let fake = Fake::start(version).await;
        for registry in
            [NacosRegistry::new(fake.client()), NacosRegistry::new(fake.client()).with_names(["pdf"])]
        {
            assert_fails(list(&registry).await, ErrorKind::Config, "Nacos 3.2 or later");
        }
    }
}

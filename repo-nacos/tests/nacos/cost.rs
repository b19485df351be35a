//! How many requests a batch takes. Nacos has no call that publishes or deletes several configs.

use skillstack_core::{
    Package,
    backend::{Change, Context, Revision, SkillRepository, SkillWriter, Write},
};

use crate::{fake::Fake, support::*};

const SKILLS: usize = 100;

#[tokio::test]
async fn only_what_nacos_cannot_batch_takes_a_request_for_each_skill() {
    for version in DIALECTS {
        let fake = Fake::start(version).await;
        let (repository, cx) = (fake.repository(), &Context::default());
        let assert_took = |each: usize, what: &str| {
            let calls = fake.take_calls().len();
            assert!(calls <= each * SKILLS + 15, "{what} took {calls} requests on {version:?}");
        };
        let skills = |version| (0..SKILLS).map(move |number| skill(&format!("s{number}"), version));
        // The files, a last look at the head, and the head.
        create_all(&repository, skills("1").collect()).await;
        assert_took(3, "publishing");

        let listing = list(&repository).await.unwrap();
        let entries: Vec<_> = listing.entries().iter().map(|entry| &**entry).collect();
        let manifests: Vec<_> = repository.load_many(&entries, cx).await.into_iter().flatten().collect();
        assert_took(0, "listing and loading");
        let files: Vec<_> =
            manifests.iter().flat_map(|it| it.files.iter().map(move |file| (it, file))).collect();
        assert_eq!(repository.read_many(&files, cx).await.iter().flatten().count(), 2 * SKILLS);
        assert_took(1, "reading");

        // Also the copy of the old head, and reading and writing the pointer to that.
        let replacement = |package: Package| {
            let entry = listing.get(package.folder_name()).unwrap();
            let expect = Some(Revision::new(entry.stamp().as_str())).into();
            Write::new(entry.key().clone(), expect, Change::Replace(package))
        };
        repository.write(skills("2").map(replacement).collect(), cx).await.unwrap();
        assert_took(6, "replacing");

        assert_eq!(history(&repository, "s7").await.len(), 1);
        assert_took(0, "a history");
        assert_eq!(repository.collect_garbage(None, cx).await.unwrap().items, 0);
        assert!(fake.take_calls().len() <= 20, "a clean-up on {version:?}");
    }
}

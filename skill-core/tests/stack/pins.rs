use skillstack_core::{
    Bytes, ErrorKind, Layer, MemoryRepository, Result, SkillStack, StackBuilder,
    backend::{Context, Entry, FileInfo, Listing, Locality, Manifest, Origin, SkillRepository, async_trait},
};
use tempfile::tempdir;

use crate::support::*;

/// `team`, pinned to what it holds now, over a layer that holds the same names.
async fn pinned(team: &Flaky) -> StackBuilder {
    let unpinned = SkillStack::builder().add_layer(Layer::new("team", team.clone()).offline_copy(false));
    let digests = unpinned.open_once().await.unwrap().layer("team").unwrap().digests().await.unwrap();
    let builder = SkillStack::builder().add_layer(Layer::new("team", team.clone()).pinned(digests));
    builder.layer("base", memory(["changed", "gone", "new", "same"].map(skill)))
}

#[tokio::test]
async fn what_the_pins_do_not_vouch_for_is_refused_by_name_and_still_hides() {
    let team = Flaky::new([
        with_notes("changed", "old"),
        skill("gone"),
        skill("same"),
        skill_in("twin", "same", "Hidden."),
    ]);
    let stack = pinned(&team).await.open_once().await.unwrap();
    assert_eq!(winners(&stack.snapshot()), ["changed@team", "gone@team", "new@base", "same@team"]);
    assert_eq!(stack.snapshot().problems().count(), 0);

    team.content.insert(with_notes("changed", "new"));
    team.content.remove("gone");
    team.content.insert(skill("new"));
    team.content.insert(skill_in("a-usurper", "same", "Sorts first."));
    stack.refresh().await.unwrap();
    let snapshot = stack.snapshot();
    assert_eq!(winners(&snapshot), ["same@team"]);
    assert_eq!(snapshot.get("same").unwrap().description(), "A skill.");
    assert_eq!(snapshot.load("changed").await.unwrap_err().kind(), ErrorKind::NotPinned);
    let in_bulk = skillstack_core::Skill::load_many(snapshot.unloadable()).await;
    let kinds: Vec<_> = in_bulk.into_iter().map(|skill| skill.unwrap_err().kind()).collect();
    assert_eq!(kinds, [ErrorKind::NotPinned; 3]);
    let reasons: Vec<_> =
        snapshot.problems().map(|it| it.message().split(';').next().unwrap().to_owned()).collect();
    let expected = [
        "`changed` differs from the lock",
        "`gone` is in the lock, but missing or unloadable",
        "`new` is not in the lock",
        "`same` differs from the lock",
    ];
    assert_eq!(reasons, expected);

    team.content.insert(with_notes("changed", "old"));
    team.content.insert(skill("gone"));
    stack.refresh().await.unwrap();
    assert_eq!(winners(&stack.snapshot()), ["changed@team", "gone@team", "same@team"]);
}

#[tokio::test]
async fn a_skill_that_does_not_load_is_pinned_as_such() {
    let team = Flaky::new([broken("changed"), broken("gone"), broken("same")]);
    let stack = pinned(&team).await.open_once().await.unwrap();
    assert_eq!(stack.snapshot().check_pinned(), Ok(()));
    assert_eq!(winners(&stack.snapshot()), ["new@base"]);

    team.content.insert(skill("changed"));
    team.content.remove("gone");
    team.content.insert(broken("new"));
    stack.refresh().await.unwrap();
    let snapshot = stack.snapshot();
    assert!(snapshot.is_empty());
    let refusal = snapshot.check_pinned().unwrap_err().to_string();
    for cause in ["`changed` differs", "`gone` is in the lock", "`new` is not in the lock"] {
        assert!(refusal.contains(cause), "{refusal}");
    }
    assert!(!refusal.contains("same"), "{refusal}");
}

#[tokio::test]
async fn an_offline_copy_is_held_to_the_pins_too() {
    let (team, cache) = (Flaky::at(Locality::Remote, [skill("changed"), skill("same")]), tempdir().unwrap());
    let builder = pinned(&team).await.cache_dir(cache.path());
    team.content.insert(described("changed", "Newer."));
    builder.clone().open_once().await.unwrap();
    let snapshot = builder.offline(true).open_once().await.unwrap().snapshot();
    assert_eq!(winners(&snapshot), ["gone@base", "new@base", "same@team"]);
}

/// Lists another description than SKILL.md has, as a table does whose column was edited by hand.
#[derive(Debug)]
struct Relabelled(MemoryRepository);

#[async_trait]
impl SkillRepository for Relabelled {
    fn origin(&self) -> &Origin {
        self.0.origin()
    }

    async fn list(&self, _: Option<&Listing>, cx: &Context) -> Result<Option<Listing>> {
        let (listing, text) = (self.0.list(None, cx).await?.unwrap(), b"---\ndescription: Edited.\n---\n");
        let entries = listing.entries().iter().map(|it| {
            Entry::parse(it.place().clone(), text, text.len() as u64, cx.limits())
                .with_handle(it.handle().clone())
        });
        Ok(Some(Listing::new(entries)))
    }

    async fn load(&self, entry: &Entry, cx: &Context) -> Result<Manifest> {
        self.0.load(entry, cx).await
    }

    async fn read(&self, manifest: &Manifest, file: &FileInfo, cx: &Context) -> Result<Bytes> {
        self.0.read(manifest, file, cx).await
    }
}

#[tokio::test]
async fn the_pins_cover_the_front_matter_as_it_is_listed() {
    let honest = SkillStack::builder().layer("team", memory([skill("pdf")])).open_once().await.unwrap();
    let digests = honest.layer("team").unwrap().digests().await.unwrap();
    let layer = Layer::new("team", Relabelled(memory([skill("pdf")]))).pinned(digests);
    let snapshot = SkillStack::builder().add_layer(layer).open_once().await.unwrap().snapshot();
    assert!(snapshot.is_empty());
    assert!(snapshot.check_pinned().unwrap_err().message().contains("not that of SKILL.md"));
}

#[tokio::test]
async fn namesakes_are_judged_up_to_the_one_that_the_pins_vouch_for() {
    let team = Flaky::new([skill_in("m", "same", "Pinned.")]);
    let builder = pinned(&team).await;
    for number in 0..300 {
        team.content.insert(skill_in(&format!("a{number}"), "same", "Sorts before."));
        team.content.insert(skill_in(&format!("z{number}"), "same", "Sorts after."));
    }
    let snapshot = builder.open_once().await.unwrap().snapshot();
    assert_eq!(snapshot.get("same").unwrap().description(), "Pinned.");
    assert_eq!(snapshot.problems().count(), 300);
}

//! The writes that are refused, and change nothing.

use super::{
    Fixture,
    client::assert_fails,
    samples::{file, skill},
};
use crate::{
    ErrorKind::{Conflict, Invalid, NotFound, TooLarge},
    FilePath, Limits, SKILL_MD,
    backend::{Change, Expect, Write},
};

fn changes_to_an_existing_skill() -> [Change; 3] {
    let notes = file("notes.md", "Too late.");
    [Change::DeleteFile(notes.path.clone()), Change::PutFile(notes), Change::Remove]
}

pub async fn creating_an_existing_skill_conflicts(fixture: &Fixture) {
    fixture.client.put(&skill("pdf", "1")).await;
    assert_fails(
        fixture.second_client().write("pdf", None, Change::Replace(skill("pdf", "2"))).await,
        Conflict,
    );
    fixture.assert_holds(&[skill("pdf", "1")]).await;
}

pub async fn a_stale_revision_conflicts(fixture: &Fixture) {
    let client = &fixture.client;
    client.put(&skill("pdf", "1")).await;
    let stale = client.put(&skill("pdf", "2")).await;
    let restore = Change::Restore(client.history("pdf").await.remove(0).revision);
    fixture.second_client().put(&skill("pdf", "3")).await;
    for change in
        changes_to_an_existing_skill().into_iter().chain([Change::Replace(skill("pdf", "4")), restore])
    {
        assert_fails(client.write("pdf", Some(&stale), change).await, Conflict);
    }
    fixture.assert_holds(&[skill("pdf", "3")]).await;
}

pub async fn an_edit_of_any_file_makes_a_revision_stale(fixture: &Fixture) {
    let stale = fixture.client.put(&skill("pdf", "1")).await;
    let script = file("scripts/run.sh", "echo 2\n").executable(true);
    fixture.second_client().change("pdf", Change::PutFile(script.clone())).await.unwrap();
    assert_fails(fixture.client.write("pdf", Some(&stale), Change::Remove).await, Conflict);
    fixture.assert_holds(&[skill("pdf", "1").with_files([script])]).await;
}

pub async fn the_revision_of_a_removed_skill_conflicts(fixture: &Fixture) {
    let (client, other) = (&fixture.client, fixture.second_client());
    let stale = client.put(&skill("pdf", "1")).await;
    other.change("pdf", Change::Remove).await.unwrap();
    for change in changes_to_an_existing_skill().into_iter().chain([Change::Replace(skill("pdf", "2"))]) {
        assert_fails(client.write("pdf", Some(&stale), change).await, Conflict);
    }
    fixture.assert_holds(&[]).await;

    other.put(&skill("pdf", "3")).await;
    assert_fails(client.write("pdf", Some(&stale), Change::Remove).await, Conflict);
}

pub async fn changing_a_missing_skill_is_not_found(fixture: &Fixture) {
    fixture.client.put(&skill("other", "1")).await;
    for change in changes_to_an_existing_skill() {
        assert_fails(fixture.client.write("pdf", None, change).await, NotFound);
    }
    fixture.assert_holds(&[skill("other", "1")]).await;
}

pub async fn deleting_skill_md_or_a_missing_file_is_refused(fixture: &Fixture) {
    fixture.client.put(&skill("pdf", "1")).await;
    for (path, kind) in [(SKILL_MD, Invalid), ("missing.md", NotFound), ("scripts", NotFound)] {
        let change = Change::DeleteFile(FilePath::new(path).unwrap());
        assert_fails(fixture.client.change("pdf", change).await, kind);
    }
    fixture.assert_holds(&[skill("pdf", "1")]).await;
}

pub async fn a_refused_batch_writes_nothing(fixture: &Fixture) {
    let client = &fixture.client;
    let stored = [skill("kept", "1"), skill("taken", "1")];
    client.put_all(&stored).await;
    let removal = Write::new(client.key("kept"), Expect::from(client.revision("kept").await), Change::Remove);
    let colliding = skill("unfit", "1").with_files([file("NOTES.md", "")]);
    for (last, kind) in [(skill("taken", "2"), Conflict), (colliding, Invalid)] {
        let batch = vec![client.creation(&skill("new", "1")), removal.clone(), client.creation(&last)];
        assert_fails(client.write_all(batch).await, kind);
    }
    fixture.assert_holds(&stored).await;
    assert_eq!(client.history("kept").await, []);
}

pub async fn a_batch_that_writes_a_skill_twice_is_refused(fixture: &Fixture) {
    let client = &fixture.client;
    let expect = Expect::Revision(client.put(&skill("pdf", "1")).await);
    let put = |path| Write::new(client.key("pdf"), expect.clone(), Change::PutFile(file(path, "")));
    assert_fails(client.write_all(vec![put("one.md"), put("two.md")]).await, Invalid);
    fixture.assert_holds(&[skill("pdf", "1")]).await;
}

pub async fn colliding_paths_are_refused(fixture: &Fixture) {
    let client = &fixture.client;
    let package = skill("pdf", "1").with_files([file("caf\u{e9}.md", "")]);
    client.put(&package).await;
    for path in ["NOTES.md", "Scripts/other.sh", "scripts", "notes.md/below.md", "skill.md", "cafe\u{301}.md"]
    {
        let file = file(path, "Collides.");
        assert_fails(client.change("pdf", Change::PutFile(file.clone())).await, Invalid);
        assert_fails(
            client.change("pdf", Change::Replace(package.clone().with_files([file]))).await,
            Invalid,
        );
    }
    fixture.assert_holds(&[package]).await;
}

pub async fn a_write_past_a_limit_is_refused(fixture: &Fixture) {
    let package = skill("pdf", "1");
    fixture.client.put(&package).await;
    let (deep, skill_md) = (file("a/b/large.bin", vec![0; 1000]), file(SKILL_MD, vec![b'\n'; 1000]));
    let cases: [(fn(&mut Limits), _); 6] = [
        (|limits| limits.file_bytes = 999, &deep),
        (|limits| limits.skill_bytes = 1000, &deep),
        // There is room for all but SKILL.md.
        (|limits| limits.skill_bytes = 1050, &deep),
        (|limits| limits.skill_files = 2, &deep),
        (|limits| limits.skill_depth = 1, &deep),
        (|limits| limits.skill_md_bytes = 999, &skill_md),
    ];
    for (tighten, file) in cases {
        let client = fixture.client.with_limits(tighten);
        assert_fails(client.change("pdf", Change::PutFile(file.clone())).await, TooLarge);
        let replacement = Change::Replace(package.clone().with_files([file.clone()]));
        assert_fails(client.change("pdf", replacement).await, TooLarge);
    }
    fixture.assert_holds(&[package]).await;
}

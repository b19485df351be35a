//! Small repositories that describe a great deal.

use git2::{ObjectType, Oid, Repository, Signature};
use skillstack_core::{ErrorKind, File, backend::Listing};
use skillstack_test_support::{GitRemote, GitServer};

use crate::support::*;

const FOLDER: i32 = 0o040_000;
const FILE: i32 = 0o100_644;
const LINK: i32 = 0o120_000;

type Item = (String, i32, Oid);

/// Makes commits out of objects, as no checkout could hold them.
struct Maker {
    server: GitServer,
    repository: Repository,
}

impl Maker {
    fn new() -> Self {
        let server = GitServer::start();
        // Prepares libgit2 for the tests.
        drop(over_http(&server));
        Self { repository: Repository::open_bare(server.path()).unwrap(), server }
    }

    fn blob(&self, name: &str, mode: i32, text: &str) -> Item {
        (name.to_owned(), mode, self.repository.blob(text.as_bytes()).unwrap())
    }

    fn skill_md(&self) -> Item {
        self.blob("SKILL.md", FILE, "---\ndescription: Has its folder's name.\n---\n")
    }

    fn folder(&self, name: &str, items: impl IntoIterator<Item = Item>) -> Item {
        let mut tree = self.repository.treebuilder(None).unwrap();
        for (name, mode, id) in items {
            tree.insert(name, id, mode).unwrap();
        }
        (name.to_owned(), FOLDER, tree.write().unwrap())
    }

    /// Ten to the tenth power of files.
    fn billions(&self) -> Item {
        (0..10).fold(self.blob("file", FILE, ""), |below, _| self.folder("folder", copies(10, &below)))
    }

    fn commit(&self, items: impl IntoIterator<Item = Item>) -> [Client; 2] {
        let tree = self.repository.find_tree(self.folder("", items).2).unwrap();
        let author = Signature::now("Test", "test@example.com").unwrap();
        let commit = self.repository.commit(None, &author, &author, "Add", &tree, &[]).unwrap();
        self.repository.reference("refs/heads/main", commit, true, "").unwrap();
        [over_http(&self.server), repository(GitRemote::url(&self.server))].map(Client::new)
    }
}

fn copies(count: usize, (name, mode, id): &Item) -> impl Iterator<Item = Item> {
    (0..count).map(move |number| (format!("{name}{number}"), *mode, *id))
}

fn loads(listing: &Listing, key: &str) -> bool {
    listing.get(key).unwrap().front_matter().is_ok()
}

#[tokio::test]
async fn a_repository_that_repeats_itself_without_end_is_refused() {
    let maker = Maker::new();
    let skills = |items: Vec<Item>| {
        let skill = maker.folder("skill", items.into_iter().chain([maker.skill_md()]));
        copies(5000, &skill).collect::<Vec<_>>()
    };
    let long_way_round = maker.blob("link", LINK, &("../skill0/".repeat(400) + "link0"));
    let long_text = format!("---\ndescription: Long.\n---\n{}", "text ".repeat(200_000));
    let large_skill = maker.folder("skill", [maker.blob("SKILL.md", FILE, &long_text)]);
    for items in [
        skills(copies(5000, &maker.blob(&"long name ".repeat(20), FILE, "")).collect()),
        skills(copies(10, &long_way_round).collect()),
        copies(5000, &large_skill).collect(),
        vec![maker.billions()],
    ] {
        let [client, _] = maker.commit(items);
        assert_fails(client.list().await, ErrorKind::TooLarge, "layer_skills");
    }
}

#[tokio::test]
async fn skills_may_share_their_files() {
    let maker = Maker::new();
    let fonts = maker.folder("fonts", copies(300, &maker.blob("font", FILE, "")));
    let [client, _] = maker.commit(copies(300, &maker.folder("skill", [maker.skill_md(), fonts])));
    assert_eq!(client.keys().await.len(), 300);
    assert_eq!(client.load("skill299").await.unwrap().files.len(), 300);
}

#[tokio::test]
async fn skills_that_link_to_the_same_files_refresh_as_they_open() {
    let maker = Maker::new();
    let files = (0..200).map(|number| maker.blob(&number.to_string(), FILE, &format!("{number:1000}")));
    let skills = (0..500).map(|number| {
        let skill_md = maker.blob("SKILL.md", FILE, &format!("---\ndescription: A.\n---\n{number:4000}"));
        maker.folder(&format!("s{number}"), [skill_md, maker.blob("shared", LINK, "../shared")])
    });
    let items: Vec<Item> = skills.chain([maker.folder("shared", files)]).collect();
    let [client, _] = maker.commit(items.clone());
    assert_eq!(client.keys().await.len(), 500);
    maker.commit(items.into_iter().chain([maker.folder("new", [maker.skill_md()])]));
    assert_eq!(client.keys().await.len(), 501);
}

#[tokio::test]
async fn a_tree_bomb_within_a_skill_costs_only_that_skill() {
    let maker = Maker::new();
    let bomb = maker.folder("bomb", [maker.skill_md(), maker.billions()]);
    for client in maker.commit([bomb, maker.folder("plain", [maker.skill_md()])]) {
        assert_fails(client.load("bomb").await, ErrorKind::TooLarge, "skill_files");
        client.load("plain").await.unwrap();
    }
}

#[tokio::test]
async fn link_cycles_end() {
    let maker = Maker::new();
    let link = |name, target| maker.blob(name, LINK, target);
    let files = [maker.skill_md(), link("a", "b"), link("b", "a"), link("here", "."), link("up", "..")];
    let items = [
        maker.folder("cycles", files),
        maker.folder("own", [link("SKILL.md", "SKILL.md")]),
        link("one", "other"),
        link("other", "one"),
        link("root", "."),
    ];
    for client in maker.commit(items) {
        let listing = client.list().await.unwrap();
        assert!(listing.entries().len() == 2 && loads(&listing, "cycles") && !loads(&listing, "own"));
        let manifest = client.load("cycles").await.unwrap();
        assert_eq!((manifest.files.len(), manifest.warnings.len(), listing.warnings.len()), (0, 2, 2));
        assert!(manifest.warnings.iter().chain(&listing.warnings).all(|it| it.message().contains("loop")));
    }
}

#[tokio::test]
async fn a_huge_commit_is_refused_unread() {
    let maker = Maker::new();
    let clients = maker.commit([maker.folder("plain", [maker.skill_md()])]);
    let text = maker.server.git(&["cat-file", "commit", "HEAD"]) + &"x".repeat(64 << 20);
    let commit = maker.repository.odb().unwrap().write(ObjectType::Commit, text.as_bytes()).unwrap();
    maker.server.git(&["update-ref", "HEAD", &commit.to_string()]);
    for client in clients {
        assert_fails(client.list().await, ErrorKind::TooLarge, "64 MiB for a folder or a commit");
    }
}

#[tokio::test]
async fn a_change_to_a_file_too_large_for_a_delta_is_fetched_whole() {
    let with_film = |version: &str| {
        let film = [version.as_bytes(), &b"frame ".repeat(22 << 20)].concat();
        skill("pdf", version).with_files([File::new("film", film).unwrap()])
    };
    let server = server_with(&[with_film("1")]);
    let client = Client::new(over_http(&server));
    assert_eq!(client.notes("pdf").await, "1");
    server.commit_skills(&[with_film("2")]);
    server.take_traffic();
    assert_eq!(client.notes("pdf").await, "2");
    // Each download takes two requests.
    assert_eq!(server.take_traffic().served.iter().filter(|it| *it == "git-upload-pack").count(), 4);
}

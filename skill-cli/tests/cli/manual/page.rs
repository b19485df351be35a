//! The manual's pages, parsed.

use std::{
    fs,
    path::{Path, PathBuf},
};

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd, TextMergeStream};

#[derive(Default)]
pub struct Page {
    /// From the repository's root, such as `docs/git.md`.
    pub path: String,
    pub blocks: Vec<Block>,
    pub links: Vec<String>,
    pub anchors: Vec<String>,
}

pub struct Block {
    /// What follows the opening fence, such as `rust,no_run`.
    pub label: String,
    pub text: String,
}

pub fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap().to_owned()
}

/// The Markdown files at the root and in `docs`.
pub fn pages() -> Vec<Page> {
    let files = [root(), root().join("docs")].into_iter().flat_map(|folder| fs::read_dir(folder).unwrap());
    let files = files.map(|entry| entry.unwrap().path());
    files.filter(|file| file.extension().is_some_and(|it| it == "md")).map(|file| Page::read(&file)).collect()
}

impl Page {
    pub fn read(file: &Path) -> Self {
        let path = file.strip_prefix(root()).unwrap().to_str().unwrap().replace('\\', "/");
        let (mut page, markdown) = (Self { path, ..Self::default() }, fs::read_to_string(file).unwrap());
        // The label and the text of the block or heading that is open.
        let (mut label, mut text) = (String::new(), String::new());
        for event in TextMergeStream::new(Parser::new_ext(&markdown, Options::ENABLE_TABLES)) {
            match event {
                Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(fence))) => {
                    (label, text) = (fence.to_string(), String::new());
                }
                Event::Start(Tag::CodeBlock(_) | Tag::Heading { .. }) => (label, text) = Default::default(),
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(dest_url.to_string());
                }
                Event::Text(piece) | Event::Code(piece) => text += &piece,
                Event::End(TagEnd::CodeBlock) => {
                    page.blocks.push(Block { label: label.clone(), text: text.clone() });
                }
                Event::End(TagEnd::Heading(_)) => page.anchors.push(anchor(&text)),
                _ => {}
            }
        }
        page
    }

    pub fn blocks_in<'a>(&'a self, languages: &'a [&str]) -> impl Iterator<Item = &'a Block> {
        self.blocks.iter().filter(|block| languages.contains(&block.language()))
    }
}

impl Block {
    pub fn language(&self) -> &str {
        self.label.split(',').next().unwrap()
    }
}

/// As GitHub makes it.
fn anchor(heading: &str) -> String {
    heading
        .to_lowercase()
        .replace(' ', "-")
        .replace(|it: char| !it.is_alphanumeric() && !"-_".contains(it), "")
}

//! The settings of one layer.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use unicode_normalization::UnicodeNormalization;

use super::unresolved::Unresolved;
use crate::{
    Layer, Result,
    source::{Host, Kind, Source, Template, Variables, path, trim},
};

/// One `[[layer]]` of a [`Config`](crate::Config). Each field sets the [`Layer`] setting of its name,
/// and `None` keeps that setting's default.
#[derive(Debug, Clone)]
pub struct LayerConfig {
    /// Its name. By default, that of its folder or its kind.
    pub name: Option<String>,
    /// Whether it may be written.
    pub writable: Option<bool>,
    /// Whether the stack may open without it.
    pub optional: bool,
    /// Whether a folder, file or tables that do not exist yet count as empty.
    pub allow_missing: bool,
    /// Whether skills are looked for below the top level.
    pub recursive: bool,
    /// The only skills to take.
    pub only: Option<Vec<String>>,
    /// The skills to leave out.
    pub except: Vec<String>,
    /// Whether the stack may open from what it last saw of the source.
    pub offline_copy: Option<bool>,
    /// Whether to listen for the source's signal of a change, besides polling.
    pub watch: bool,
    /// How long the source may go without an answer.
    pub timeout: Option<Duration>,
    /// How often to poll.
    pub refresh_every: Option<Duration>,
    pub(super) source: Source,
}

impl LayerConfig {
    /// Reads `[NAME=]SOURCE`, in which `${…}` is plain text and paths start from the current folder.
    ///
    /// What precedes the first `=` is the name if it is made of letters, digits, `_` and `-`. A wrong
    /// source is reported by [`Config::builder`](crate::Config::builder).
    pub fn parse(text: &str) -> Self {
        let named = text.split_once('=').and_then(|(name, source)| Some((to_name(name)?, source)));
        let (name, source) = named.unzip();
        let source = Template::literal(trim(source.unwrap_or(text)));
        Self { name, ..Self::new(Source::new(source, Path::new(""))) }
    }

    pub(super) fn new(source: Source) -> Self {
        Self {
            name: None,
            writable: None,
            optional: false,
            allow_missing: false,
            recursive: true,
            only: None,
            except: Vec::new(),
            offline_copy: None,
            watch: true,
            timeout: None,
            refresh_every: None,
            source,
        }
    }

    /// The source for people to read: without its login and options, and with variables unexpanded.
    pub fn shown_source(&self) -> String {
        self.source.to_string()
    }

    /// The variables that the layer reads.
    pub fn variables(&self) -> impl Iterator<Item = &str> {
        self.source.variables()
    }

    /// Whether writes go to another branch than the one that is read.
    pub fn has_push_branch(&self) -> bool {
        self.source.git.push_branch.is_some()
    }

    /// The layer's folder, if its source is a path with no variable in it.
    pub fn folder(&self) -> Option<PathBuf> {
        let (_, text) = self.source.literal().filter(|(kind, _)| *kind == Kind::Folder)?;
        path::resolve(&text, &self.source.base).ok()
    }

    /// Whether the [path](Self::folder) is that of a zip. This call blocks.
    pub fn is_zip(&self) -> bool {
        self.folder().is_some_and(|path| path::is_zip(&path))
    }

    /// Whether the layer reads no variable, and is built in or lies within the folder of its file, with
    /// links followed. Any other layer of a stranger's file needs the user's consent. This call blocks.
    pub fn is_contained(&self) -> bool {
        let is_builtin = matches!(self.source.literal(), Some((Kind::Builtin, _)));
        self.variables().next().is_none()
            && (is_builtin || self.folder().is_some_and(|folder| path::is_within(&folder, &self.source.base)))
    }

    pub(super) fn default_name(&self, variables: &Variables) -> String {
        let unset = self.source.check_resolves(variables).is_err();
        let name = match self.source.expand(variables) {
            Ok((Kind::Folder, text)) if !unset => {
                path::join(&text, &self.source.base).ok().and_then(|folder| {
                    Some(path::normalize(&folder).file_name()?.to_string_lossy().into_owned())
                })
            }
            Ok((kind, _)) if kind != Kind::Folder => Some(kind.name().to_owned()),
            _ => self.variables().next().map(str::to_lowercase),
        };
        let name: String = name.unwrap_or_default().nfc().collect();
        let words: Vec<&str> =
            name.split(|it| !is_name_character(it)).filter(|word| !word.is_empty()).collect();
        if words.is_empty() { "unnamed".to_owned() } else { words.join("-") }
    }

    pub(super) fn build(&self, host: &Host) -> Result<Layer> {
        let name = self.name.clone().unwrap_or_default();
        let checked = self.source.check_resolves(&*host.variables);
        let offline_copy = self.offline_copy.filter(|_| checked.is_ok());
        let repository = match checked {
            Ok(()) => self.source.repository(host, self.timeout),
            Err(error) if self.optional => Ok(Arc::new(Unresolved::new(self.shown_source(), error)) as _),
            Err(error) => Err(error),
        };
        let mut layer = Layer::shared(&name, repository.map_err(|error| error.in_layer(&name))?)
            .optional(self.optional)
            .allow_missing(self.allow_missing)
            .recursive(self.recursive)
            .watch(self.watch)
            .except(&self.except);
        layer = self.only.iter().fold(layer, Layer::only);
        layer = self.writable.into_iter().fold(layer, Layer::writable);
        layer = offline_copy.into_iter().fold(layer, Layer::offline_copy);
        layer = self.timeout.into_iter().fold(layer, Layer::timeout);
        Ok(self.refresh_every.into_iter().fold(layer, Layer::refresh_every))
    }
}

/// The text as a layer's name, if it can be one. In NFC, an accent is part of its letter.
pub(super) fn to_name(text: &str) -> Option<String> {
    let name: String = trim(text).nfc().collect();
    (!name.is_empty() && name.chars().all(is_name_character)).then_some(name)
}

fn is_name_character(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '-')
}

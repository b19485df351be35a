//! The keys that skillstack knows, however they are spelled.

use super::{is_blank, is_dash};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Known {
    Name,
    Description,
    License,
    Compatibility,
    Metadata,
    AllowedTools,
    Context,
    Agent,
    Model,
    DisableModelInvocation,
}

impl Known {
    pub(super) const ALL: [Self; 10] = [
        Self::Name,
        Self::Description,
        Self::License,
        Self::Compatibility,
        Self::Metadata,
        Self::AllowedTools,
        Self::Context,
        Self::Agent,
        Self::Model,
        Self::DisableModelInvocation,
    ];

    /// The keys that restrict a skill, and so must never be lost.
    pub(super) const RESTRICTING: [Self; 2] = [Self::AllowedTools, Self::DisableModelInvocation];

    pub(super) fn as_str(self) -> &'static str {
        match self {
            Self::Name => "name",
            Self::Description => "description",
            Self::License => "license",
            Self::Compatibility => "compatibility",
            Self::Metadata => "metadata",
            Self::AllowedTools => "allowed-tools",
            Self::Context => "context",
            Self::Agent => "agent",
            Self::Model => "model",
            Self::DisableModelInvocation => "disable-model-invocation",
        }
    }

    pub(super) fn of(key: &str) -> Option<Self> {
        let key = super::trim(key);
        Self::ALL.into_iter().find(|known| is_spelling_of(key, known.as_str()))
    }

    pub(super) fn takes_text(self) -> bool {
        self != Self::Metadata && !self.restricts()
    }

    pub(super) fn is_required(self) -> bool {
        matches!(self, Self::Name | Self::Description)
    }

    pub(super) fn restricts(self) -> bool {
        Self::RESTRICTING.contains(&self)
    }

    /// What follows this key, if `text` starts with it.
    pub(super) fn strip_from(self, text: &str) -> Option<&str> {
        strip_spelling(text, self.as_str())
    }
}

pub(super) fn is_spelling_of(text: &str, words: &str) -> bool {
    strip_spelling(text, words) == Some("")
}

/// Matches `words` in any letter case, with `_`, a blank, any dash or nothing for each `-`.
fn strip_spelling<'a>(text: &'a str, words: &str) -> Option<&'a str> {
    let mut at = 0;
    for letter in words.bytes() {
        if letter == b'-' {
            let joint = text[at..].chars().next().filter(|&it| it == '_' || is_dash(it) || is_blank(it));
            at += joint.map_or(0, char::len_utf8);
        } else if text.as_bytes().get(at)?.to_ascii_lowercase() == letter {
            at += 1;
        } else {
            return None;
        }
    }
    Some(&text[at..])
}

//! A skillstack layer of skills that are compiled into the binary.
//!
//! Depend on this crate, or on `skillstack` with its `embedded` feature, both as a dependency and as
//! a build dependency. Then name the folder in `build.rs`:
//!
//! ```no_run
//! skillstack_embedded::build("skills");
//! ```
//!
//! and in the crate:
//!
//! ```text
//! skillstack_embedded::embed_skills!(pub Builtin, "skills");
//!
//! let stack = SkillStack::builder().layer("builtin", EmbeddedRepository::<Builtin>::new());
//! ```

mod bundle;
mod repository;
mod stage;

pub use repository::EmbeddedRepository;
pub use stage::{build, build_strict};

/// A set of compiled-in skills. [`embed_skills!`] implements it.
pub trait EmbeddedSkills: 'static {
    #[doc(hidden)]
    const BUNDLE: __private::Bundle;
}

/// Declares a type that stands for the skills of a folder, which `build.rs` has given to [`build`].
///
/// `embed_skills!(pub Builtin, "skills");` makes `Builtin`, for [`EmbeddedRepository`]. A library
/// exports its skills by making the type public. Attributes and doc comments may come first.
#[macro_export]
macro_rules! embed_skills {
    ($(#[$attribute:meta])* $visibility:vis $name:ident, $folder:literal $(,)?) => {
        $(#[$attribute])*
        #[doc = ""]
        #[doc = concat!("The skills that were compiled in from `", $folder, "`.")]
        #[derive(Debug, Clone, Copy)]
        $visibility struct $name;

        impl $crate::EmbeddedSkills for $name {
            const BUNDLE: $crate::__private::Bundle = {
                use $crate::__private::*;
                include!(env!(
                    concat!("SKILLSTACK_EMBEDDED_", $folder),
                    "build.rs must call `skillstack::embedded::build` with the same folder"
                ))
            };
        }
    };
}

/// What the generated code names.
#[doc(hidden)]
pub mod __private {
    pub use rust_embed;

    pub use crate::bundle::{Bundle, Content};
}

#[cfg(test)]
mod tests;

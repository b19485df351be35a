//! What the examples share: built-in skills, exported as any library can, and a folder of skills.

skillstack::embedded::embed_skills!(pub Builtin, "builtin");

/// A folder of skills. Its `release-notes` overrides the built-in one.
pub const WORKSPACE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/skills");

/// The pages of the manual that have Rust in them, as doc tests.
#[cfg(all(doctest, feature = "manual"))]
mod manual {
    macro_rules! pages {
        ($($name:ident: $path:literal,)*) => { $(#[doc = include_str!($path)] mod $name {})* };
    }

    pages! {
        readme: "../../README.md",
        readme_zh: "../../README.zh-CN.md",
        agent: "../../docs/agent.md",
        backends: "../../docs/backends.md",
        configuration: "../../docs/configuration.md",
        embedded: "../../docs/embedded.md",
        folders: "../../docs/folders.md",
        git: "../../docs/git.md",
        library: "../../docs/library.md",
        mcp: "../../docs/mcp.md",
        nacos: "../../docs/nacos.md",
        packages: "../../docs/packages.md",
        pinning: "../../docs/pinning.md",
        server: "../../docs/server.md",
        services: "../../docs/services.md",
        skill_format: "../../docs/skill-format.md",
        sql: "../../docs/sql.md",
    }

    #[cfg(feature = "local-embedder")]
    pages! {
        selection: "../../docs/selection.md",
    }
}

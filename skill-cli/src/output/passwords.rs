//! A source that is typed where a name or a path belongs comes back in the message about it.

use std::{env, sync::LazyLock};

const SECRET_PARAMETERS: [&str; 5] = ["password=", "pwd=", "token=", "key=", "secret="];

/// The message without any password that the process's arguments hold.
pub fn hide_passwords(message: String) -> String {
    static MASKS: LazyLock<Vec<(String, String)>> = LazyLock::new(|| {
        env::args_os().filter_map(|argument| argument.into_string().ok()).flat_map(|it| masks(&it)).collect()
    });
    MASKS.iter().fold(message, |message, (secret, mask)| message.replace(secret, mask))
}

/// Each piece of the argument that holds a secret, and what to show for it.
fn masks(argument: &str) -> Vec<(String, String)> {
    let (mark, rest) = match (argument.split_once("://"), argument.split_once(':')) {
        (Some((_, rest)), _) => ('/', rest),
        // Neither a drive nor `user@host:path` has a password.
        (None, Some((first, rest))) if !first.contains('@') && !rest.starts_with('\\') => (':', rest),
        _ => return Vec::new(),
    };
    let login = rest.rsplit_once('@').map(|(login, _)| (format!("{mark}{login}@"), format!("{mark}…@")));
    let parameters = SECRET_PARAMETERS
        .iter()
        .filter_map(|name| Some((rest[rest.find(name)?..].to_owned(), format!("{name}…"))));
    login.into_iter().chain(parameters).collect()
}

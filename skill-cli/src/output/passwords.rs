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
    let lower = argument.to_ascii_lowercase();
    let parameter_at = SECRET_PARAMETERS.iter().filter_map(|name| Some((lower.find(name)?, *name))).min();
    let parameters = parameter_at
        .map(|(at, name)| (argument[at..].to_owned(), format!("{}…", &argument[at..at + name.len()])));
    // From the `/` or `:` before the login.
    let start = match (argument.find("://"), argument.split_once(':')) {
        (Some(at), _) => Some(at + 2),
        // Neither a drive nor `user@host:path` has a password.
        (None, Some((first, rest))) if !first.contains('@') && !rest.starts_with('\\') => Some(first.len()),
        _ => None,
    };
    let login = start.zip(argument.rfind('@')).filter(|(start, end)| start < end).map(|(start, end)| {
        let mark = &argument[start..=start];
        // The `@` may then belong to the login or to the parameter.
        if parameter_at.is_some_and(|(at, _)| at < end) {
            (argument[start..].to_owned(), format!("{mark}…"))
        } else {
            (argument[start..=end].to_owned(), format!("{mark}…@"))
        }
    });
    // The login first, unless it lies within the parameter.
    let is_within = parameter_at.zip(start).is_some_and(|((at, _), start)| at < start);
    login.filter(|_| !is_within).into_iter().chain(parameters).collect()
}

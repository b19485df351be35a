//! The config center, in both dialects.

use std::{
    collections::BTreeMap,
    sync::Mutex,
    time::{Duration, Instant},
};

use axum::{
    Json,
    response::{IntoResponse, Response},
};
use serde_json::{Value, json};
use url::form_urlencoded;

use super::{Call, State, Version, envelope, md5, no_route, page, text, zip};

/// The namespace, the group and the data id.
type Address = [String; 3];

/// Each value that a config has had, with the time at which the cache shows it.
pub type Store = BTreeMap<Address, Vec<(Instant, Option<String>)>>;

impl State {
    fn address(&self, group: &str, id: &str) -> Address {
        [if self.version >= Version::V3_1 { "public" } else { "" }, group, id].map(str::to_owned)
    }

    /// Edits a config of the default namespace, as the console does.
    pub fn paste(&mut self, group: &str, id: &str, content: &str) {
        self.store(self.address(group, id), Some(content.to_owned()));
    }

    pub fn delete(&mut self, group: &str, id: &str) {
        self.store(self.address(group, id), None);
    }

    pub fn content(&self, group: &str, id: &str) -> String {
        self.stored(&self.address(group, id)).unwrap().clone()
    }

    pub fn ids(&self, group: &str) -> Vec<String> {
        self.group(&self.address(group, "")).map(|(id, _)| id.clone()).collect()
    }

    fn store(&mut self, address: Address, content: Option<String>) {
        let visible = Instant::now() + self.lag.mul_f64(0.5 + fastrand::f64() / 2.0);
        self.configs.entry(address).or_default().push((visible, content));
    }

    fn stored(&self, address: &Address) -> Option<&String> {
        self.configs.get(address)?.last()?.1.as_ref()
    }

    fn cached(&self, address: &Address) -> Option<&String> {
        self.configs.get(address)?.iter().rfind(|(visible, _)| *visible <= Instant::now())?.1.as_ref()
    }

    /// The configs with the address's data id, or all of its group if that is empty.
    fn group<'a>(&'a self, wanted: &'a Address) -> impl Iterator<Item = (&'a String, &'a String)> {
        (self.configs.range(wanted.clone()..))
            .take_while(move |(it, _)| it[..2] == wanted[..2] && (wanted[2].is_empty() || it[2] == wanted[2]))
            .filter_map(|(address, values)| Some((&address[2], values.last()?.1.as_ref()?)))
    }
}

/// The key of a config's row, which Java sends as text.
fn number(id: &str) -> String {
    u64::from_str_radix(&md5(id)[..15], 16).unwrap().to_string()
}

pub fn serve(state: &mut State, call: &Call) -> Response {
    let is_v3 = call.route.starts_with("/v3");
    let names = if is_v3 { ["namespaceId", "groupName", "dataId"] } else { ["tenant", "group", "dataId"] };
    let address = names.map(|name| call.get(name).to_owned());
    let is_legal = |byte: u8| byte.is_ascii_alphanumeric() || b"_-.:".contains(&byte);
    if address[2].len() > 255 || !address.concat().bytes().all(is_legal) || address[1].is_empty() {
        return text(400, "Param 'dataId' is illegal, illegal characters should not appear in the param.");
    }
    let done = || if is_v3 { envelope(200, 0, json!(true)) } else { text(200, "true") };
    let found = |content: &String| envelope(200, 0, json!({"content": content, "md5": md5(content)}));
    let list = |state: &State, item: fn(&String, &String) -> Value| {
        assert!(call.get("search") == "accurate" && call.parameters.contains_key("dataId"));
        page(state.group(&address).map(|(id, content)| item(id, content)).collect(), state, call)
    };
    match (&*call.method, &*call.route) {
        ("GET", "/v1/cs/configs") if call.get("search").is_empty() => {
            state.cached(&address).map_or(text(404, "config data not exist\n"), |content| text(200, content))
        }
        ("GET", "/v1/cs/configs") if state.version >= Version::V3_1 => text(410, r#"{"status":410}"#),
        ("GET", "/v1/cs/configs") => {
            Json(list(state, |id, content| json!({"id": "7", "dataId": id, "content": content, "md5": null})))
                .into_response()
        }
        ("GET", "/v3/client/cs/config") => {
            state.cached(&address).map_or(envelope(200, 20004, json!(null)), found)
        }
        ("GET", "/v3/admin/cs/config") => {
            state.stored(&address).map_or(envelope(404, 20004, json!("gone")), found)
        }
        ("GET", "/v3/admin/cs/config/list") => envelope(
            200,
            0,
            list(state, |id, content| json!({"id": number(id), "dataId": id, "md5": md5(content)})),
        ),
        ("GET", "/v3/admin/cs/config/export") if !call.parameters.contains_key("ids") => text(500, "null"),
        ("GET", "/v3/admin/cs/config/export") => {
            let numbers: Vec<_> = call.get("ids").split_terminator(',').collect();
            let configs = state
                .group(&address)
                .filter(|(id, _)| numbers.is_empty() || numbers.contains(&&*number(id)))
                .map(|(id, content)| (format!("{}/{id}", address[1]), content.as_bytes()));
            zip(configs.chain([(".metadata.yml".to_owned(), &b"metadata: []"[..])])).into_response()
        }
        ("POST", "/v1/cs/configs" | "/v3/admin/cs/config") => {
            let content = call.get("content");
            let is_outdated = match (state.version, call.header("casMd5"), state.stored(&address)) {
                (Version::V2_2, ..) | (_, None, _) | (_, _, None) => false,
                (version, Some(expected), Some(current)) => {
                    version == Version::V2_3 || expected != md5(current)
                }
            };
            if content.trim().is_empty() {
                text(400, "Required request parameter 'content' is not present")
            } else if content.contains(|character| character > '\u{FFFF}') {
                text(500, "java.sql.SQLException: Incorrect string value")
            } else if is_outdated && is_v3 {
                envelope(500, 20005, json!("Cas publish fail, server md5 may have changed."))
            } else if is_outdated {
                text(500, "caused: Cas publish fail, server md5 may have changed.;")
            } else {
                state.store(address, Some(content.to_owned()));
                done()
            }
        }
        ("DELETE", "/v1/cs/configs" | "/v3/admin/cs/config") => {
            state.store(address, None);
            done()
        }
        _ => no_route(),
    }
}

pub async fn listen(shared: &Mutex<State>, call: &Call) -> Response {
    let hold = Duration::from_millis(call.header("Long-Pulling-Timeout").unwrap().parse().unwrap());
    let records = call.get("Listening-Configs").split_terminator('\u{1}');
    let records: Vec<Vec<_>> = records.map(|record| record.split('\u{2}').collect()).collect();
    if records.is_empty() || records.len() > 10_000 {
        return text(400, "invalid probeModify");
    }
    let started = Instant::now();
    while started.elapsed() < hold {
        let changed = changed(&shared.lock().unwrap(), &records);
        if !changed.is_empty() {
            return text(
                200,
                &(form_urlencoded::byte_serialize(changed.as_bytes()).collect::<String>() + "\n"),
            );
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    text(200, "")
}

fn changed(state: &State, records: &[Vec<&str>]) -> String {
    let is_changed = |record: &&Vec<&str>| {
        let address = [record.get(3).copied().unwrap_or(""), record[1], record[0]].map(str::to_owned);
        state.cached(&address).map(md5).unwrap_or_default() != record[2]
    };
    let without_md5 = |record: &Vec<&str>| [&record[..2], &record[3..]].concat().join("\u{2}") + "\u{1}";
    records.iter().filter(is_changed).map(without_md5).collect()
}

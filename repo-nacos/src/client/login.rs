//! Logging in, one attempt at a time, and renewing the token.

use std::{
    fmt,
    sync::Arc,
    time::{Duration, Instant},
};

use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use skillstack_core::{Error, ErrorKind, Result};
use tokio::sync::Mutex;

use super::{NacosClient, Reply, Request};

/// Servers lock out an account that tries too often, so a refusal is not put to the test at once.
const PAUSE_AFTER_REFUSAL: Duration = Duration::from_secs(1);
const DEFAULT_TOKEN_SECONDS: u64 = 3600;
const LOGIN_REPLY_BYTES: u64 = 1 << 20;

pub(super) struct Credentials {
    pub(super) user: String,
    pub(super) password: SecretString,
}

pub(super) struct Session {
    credentials: Credentials,
    last_login: Mutex<Option<(Instant, Result<Arc<Token>>)>>,
}

struct Token {
    value: SecretString,
    renew_after: Duration,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Granted {
    access_token: String,
    token_ttl: Option<u64>,
}

impl Session {
    pub(super) fn new(credentials: Credentials) -> Self {
        Self { credentials, last_login: Mutex::default() }
    }

    pub(super) fn user(&self) -> &str {
        &self.credentials.user
    }

    pub(super) fn password(&self) -> &SecretString {
        &self.credentials.password
    }

    pub(super) async fn send(&self, client: &NacosClient, request: &Request<'_>) -> Result<Reply> {
        let token = self.token(client, None).await?;
        let reply = client.exchange(request, Some(&token.value)).await?;
        if !reply.is_denied() {
            return Ok(reply);
        }
        // An expired token and a missing permission get the same answer.
        let token = self.token(client, Some(&token)).await?;
        client.exchange(request, Some(&token.value)).await
    }

    /// A token other than the `refused` one. Callers that wait for a login share its outcome.
    async fn token(&self, client: &NacosClient, refused: Option<&Arc<Token>>) -> Result<Arc<Token>> {
        let asked = Instant::now();
        let mut last_login = self.last_login.lock().await;
        if let Some((time, outcome)) = &*last_login {
            let still_holds = match outcome {
                Ok(token) if refused.is_some_and(|refused| Arc::ptr_eq(refused, token)) => false,
                Ok(token) => time.elapsed() < token.renew_after,
                Err(error) if error.kind() == ErrorKind::Denied => time.elapsed() < PAUSE_AFTER_REFUSAL,
                Err(_) => *time > asked,
            };
            if still_holds {
                return outcome.clone();
            }
        }
        let outcome = self.log_in(client).await;
        *last_login = Some((Instant::now(), outcome.clone()));
        outcome
    }

    async fn log_in(&self, client: &NacosClient) -> Result<Arc<Token>> {
        let Credentials { user, password } = &self.credentials;
        let form = [("username", user.as_str()), ("password", password.expose_secret())];
        let request = |route| Request::post(route, &[], &form).with_most_bytes(LOGIN_REPLY_BYTES);
        let mut reply = client.exchange(&request("/v3/auth/user/login"), None).await?;
        if reply.lacks_route() {
            reply = client.exchange(&request("/v1/auth/users/login"), None).await?;
        }
        // The Java server answers an unknown user with a 500.
        if reply.is_denied() || (reply.status.is_server_error() && reply.says(&unknown_user(user))) {
            let message = format!("Nacos at {} refused the user name or the password", client.address());
            return Err(Error::new(ErrorKind::Denied, message));
        }
        let granted: Granted = reply.json().await?;
        let lifetime = Duration::from_secs(granted.token_ttl.unwrap_or(DEFAULT_TOKEN_SECONDS));
        Ok(Arc::new(Token { value: granted.access_token.into(), renew_after: lifetime / 5 * 4 }))
    }
}

fn unknown_user(user: &str) -> String {
    format!("user {user} not found").to_lowercase()
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Session").field("user", &self.credentials.user).finish_non_exhaustive()
    }
}

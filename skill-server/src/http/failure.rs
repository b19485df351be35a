//! How a request fails.

use axum::{
    Json,
    extract::{FromRequestParts, Path, Query},
    http::{
        HeaderValue, StatusCode,
        header::{CONNECTION, WWW_AUTHENTICATE},
        request::Parts,
    },
    response::{IntoResponse, Response},
};
use serde::{Serialize, de::DeserializeOwned};
use skillstack_core::{Error, ErrorKind};
use utoipa::ToSchema;

use crate::json::Problem;

pub(super) type Answer<T = Response> = Result<T, Failure>;

pub(super) struct Failure {
    status: StatusCode,
    error: Error,
}

/// The body of every answer that is an error.
#[derive(Serialize, ToSchema)]
pub(super) struct ErrorBody {
    error: Problem,
}

impl Failure {
    pub(super) fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, error: Error::new(ErrorKind::Invalid, message) }
    }

    pub(super) fn busy(message: String) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, message)
    }

    pub(super) fn with_status(self, status: StatusCode) -> Self {
        Self { status, ..self }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let status = match error.kind() {
            ErrorKind::NotFound => StatusCode::NOT_FOUND,
            ErrorKind::Invalid => StatusCode::UNPROCESSABLE_ENTITY,
            ErrorKind::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            ErrorKind::Conflict => StatusCode::PRECONDITION_FAILED,
            ErrorKind::Changed | ErrorKind::NotPinned => StatusCode::CONFLICT,
            ErrorKind::ReadOnly => StatusCode::FORBIDDEN,
            ErrorKind::SourceMissing | ErrorKind::Unavailable | ErrorKind::NotFetched => {
                StatusCode::SERVICE_UNAVAILABLE
            }
            ErrorKind::Denied | ErrorKind::Damaged => StatusCode::BAD_GATEWAY,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self { status, error }
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let mut response = (self.status, Json(ErrorBody { error: self.error.into() })).into_response();
        let (name, value) = match self.status {
            StatusCode::UNAUTHORIZED => (WWW_AUTHENTICATE, "Bearer"),
            StatusCode::REQUEST_TIMEOUT => (CONNECTION, "close"),
            _ => return response,
        };
        response.headers_mut().insert(name, HeaderValue::from_static(value));
        response
    }
}

/// As axum's `Path`, but fails as the API does.
pub(super) struct InPath<T>(pub(super) T);

impl<T: DeserializeOwned + Send, S: Send + Sync> FromRequestParts<S> for InPath<T> {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Answer<Self> {
        let path = Path::from_request_parts(parts, state).await;
        path.map(|Path(it)| Self(it)).map_err(|error| Failure::new(error.status(), error.body_text()))
    }
}

/// As axum's `Query`, but fails as the API does.
pub(super) struct InQuery<T>(pub(super) T);

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for InQuery<T> {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Answer<Self> {
        let query = Query::try_from_uri(&parts.uri);
        query.map(|Query(it)| Self(it)).map_err(|error| Failure::new(error.status(), error.body_text()))
    }
}

//! From HTTP to the operations of `api`, and the files of the page.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{FromRequestParts, Query, RawPathParams, Request, State};
use axum::http::header::{self, CONTENT_TYPE, HeaderValue};
use axum::http::{Method, StatusCode};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodFilter, any, get, on};
use parhive_core::{Context, Error, ErrorId, Result, fail};
use parhive_report::records;
use serde_json::Value;

use crate::api::{self, Call, Operation, metrics};
use crate::center::{Center, Visitor, unauthorized};
use crate::{guard, page};

const LARGEST_BODY: usize = 1 << 20;
const BODY_TIME: Duration = Duration::from_secs(10);
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
                      connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

fn status_of(error: &Error) -> StatusCode {
    let id = error.id.trim_start_matches("parhive:");
    match id.rsplit_once(':').unwrap_or(("", id)) {
        (_, "badToken") => StatusCode::UNAUTHORIZED,
        (_, "forbidden") => StatusCode::FORBIDDEN,
        (_, "notFound" | "unknownProfile") => StatusCode::NOT_FOUND,
        (_, "tooLarge") => StatusCode::PAYLOAD_TOO_LARGE,
        (_, "wrongMethod") => StatusCode::METHOD_NOT_ALLOWED,
        (_, "unreachable" | "busy") => StatusCode::SERVICE_UNAVAILABLE,
        ("job" | "cluster" | "scheduler", _) | (_, "exists" | "notOwn") => StatusCode::CONFLICT,
        ("store", _) | (_, "system") => StatusCode::INTERNAL_SERVER_ERROR,
        _ => StatusCode::BAD_REQUEST,
    }
}

fn json(value: &Value) -> Response {
    ([(CONTENT_TYPE, "application/json")], format!("{value}\n")).into_response()
}

fn refusal(error: Error) -> Response {
    let status = status_of(&error);
    let challenge =
        (status == StatusCode::UNAUTHORIZED).then_some([(header::WWW_AUTHENTICATE, "Bearer")]);
    (status, challenge, json(&records::error(&error))).into_response()
}

/// The client's calls block.
async fn aside<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    let advice = "Please report this, with the Admin Center's log.";
    tokio::task::spawn_blocking(work).await.context(
        ErrorId::System,
        "the request has failed",
        advice,
    )?
}

async fn admit(center: &Arc<Center>, headers: &header::HeaderMap) -> Result<Visitor> {
    guard::check_origin(headers)?;
    let (token, center) =
        (guard::token(headers).ok_or_else(unauthorized)?.to_owned(), center.clone());
    aside(move || center.admit(&token)).await
}

async fn read_call(center: Arc<Center>, request: Request, options: &[&str]) -> Result<Call> {
    let (mut head, body) = request.into_parts();
    let visitor = admit(&center, &head.headers).await?;
    let advice = "See /openapi.yaml.";
    let Query::<BTreeMap<String, String>>(mut words) = Query::try_from_uri(&head.uri).context(
        ErrorId::Usage,
        "the query cannot be read",
        advice,
    )?;
    if let Some(name) =
        words.keys().find(|name| *name != "cluster" && !options.contains(&name.as_str()))
    {
        fail!(ErrorId::Usage, "this request has no option '{name}'. {advice}");
    }
    let parts = RawPathParams::from_request_parts(&mut head, &()).await;
    let parts = parts.context(ErrorId::Usage, "the path cannot be read", advice)?;
    words.extend(parts.iter().map(|(name, value)| (name.into(), value.into())));
    let body = tokio::time::timeout(BODY_TIME, axum::body::to_bytes(body, LARGEST_BODY)).await;
    let body = body.context(ErrorId::Usage, "the body has not arrived", "Send it again.")?;
    let body =
        body.context(ErrorId::AdminTooLarge, "the body cannot be read", "Keep it under 1 MB.")?;
    let body = match body.is_empty() {
        true => Value::Null,
        false => {
            serde_json::from_slice(&body).context(ErrorId::Usage, "the body is no JSON", advice)?
        }
    };
    Ok(Call { center, visitor, words, body })
}

async fn perform(
    operation: &'static Operation,
    center: Arc<Center>,
    request: Request,
) -> Result<Response> {
    let call = read_call(center, request, operation.options).await?;
    Ok(match aside(move || (operation.run)(&call)).await? {
        Value::Null => StatusCode::NO_CONTENT.into_response(),
        answer => json(&answer),
    })
}

async fn scrape(State(center): State<Arc<Center>>, request: Request) -> Response {
    let text = async {
        let call = read_call(center, request, &[]).await?;
        aside(move || metrics::text(&call)).await
    };
    let plain = [(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")];
    text.await.map_or_else(refusal, |text| (plain, text).into_response())
}

/// It needs no token, and so tells no more than this.
async fn health(State(center): State<Arc<Center>>) -> (StatusCode, &'static str) {
    match aside(move || center.own_watch(&center.config.cluster)?.sample()).await {
        Ok(sample) if sample.status.trouble.is_empty() => (StatusCode::OK, "ok\n"),
        _ => (StatusCode::SERVICE_UNAVAILABLE, "unavailable\n"),
    }
}

async fn refuse_unknown(center: &Arc<Center>, request: Request, id: ErrorId) -> Response {
    let head = request.into_parts().0;
    let message = format!("the API has no {} {}. See /openapi.yaml.", head.method, head.uri.path());
    refusal(admit(center, &head.headers).await.err().unwrap_or(Error::new(id, message)))
}

async fn protect(State(center): State<Arc<Center>>, request: Request, next: Next) -> Response {
    let mut response = match guard::check_host(request.headers(), &center.config.hosts) {
        Ok(()) => next.run(request).await,
        Err(error) => refusal(error),
    };
    let rules = [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    response.headers_mut().extend(rules.map(|(name, rule)| (name, HeaderValue::from_static(rule))));
    response
}

pub fn router(center: Arc<Center>) -> Router {
    let mut router = Router::new().route("/metrics", get(scrape)).route("/healthz", get(health));
    for operation in &api::OPERATIONS {
        let method = Method::from_bytes(operation.method.as_bytes())
            .ok()
            .and_then(|it| MethodFilter::try_from(it).ok());
        let handler = move |State(center), request| async move {
            perform(operation, center, request).await.unwrap_or_else(refusal)
        };
        router = router.route(
            &format!("/api/v1{}", operation.path),
            on(method.unwrap_or(MethodFilter::GET), handler),
        );
    }
    for (kind, files) in page::FILES {
        for &(path, content) in files {
            router = router.route(path, get(([(CONTENT_TYPE, kind)], content)));
        }
    }
    let unknown = |id: ErrorId| {
        move |State(center), request| async move { refuse_unknown(&center, request, id).await }
    };
    router
        .route("/api/{*rest}", any(unknown(ErrorId::AdminNotFound)))
        .method_not_allowed_fallback(unknown(ErrorId::AdminWrongMethod))
        // Each view has its own address.
        .fallback(get(([(CONTENT_TYPE, "text/html; charset=utf-8")], page::HTML)))
        .layer(middleware::from_fn_with_state(center.clone(), protect))
        .with_state(center)
}

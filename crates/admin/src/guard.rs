//! Keeps other web sites out. Any page that the user visits can send requests to loopback.

use axum::http::HeaderMap;
use axum::http::header::{HOST, ORIGIN};
use axum::http::uri::Authority;
use parhive_core::{ErrorId, Result, fail};

const LOOPBACK: [&str; 3] = ["127.0.0.1", "localhost", "[::1]"];

fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

/// Stops DNS rebinding: a site whose name resolves to loopback still sends that name as `Host`.
/// Any port is accepted, since an ssh tunnel may change it.
pub fn check_host(headers: &HeaderMap, others: &[String]) -> Result<()> {
    let given = text(headers, HOST.as_str()).and_then(|host| host.parse::<Authority>().ok());
    let mut allowed = LOOPBACK.into_iter().chain(others.iter().map(String::as_str));
    if !given.is_some_and(|given| allowed.any(|name| name.eq_ignore_ascii_case(given.host()))) {
        fail!(
            ErrorId::AdminForbidden,
            "this request is for another host. Use 127.0.0.1, or start the Admin Center with --allow-host."
        );
    }
    Ok(())
}

pub fn check_origin(headers: &HeaderMap) -> Result<()> {
    let is_own =
        |origin: &str| origin.split_once("://").map(|it| it.1) == text(headers, HOST.as_str());
    let is_same_origin = |site: &str| ["same-origin", "none"].contains(&site);
    if !text(headers, ORIGIN.as_str()).is_none_or(is_own)
        || !text(headers, "sec-fetch-site").is_none_or(is_same_origin)
    {
        fail!(
            ErrorId::AdminForbidden,
            "this request comes from another site. Use the Admin Center's own page."
        );
    }
    Ok(())
}

/// The bearer token. It is never a cookie, which a browser would send to every port of this
/// machine, and on behalf of any site.
pub fn token(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = text(headers, "authorization")?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

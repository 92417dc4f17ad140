//! The files of `web/src`. Browsers run them as they are written, so the build needs no bundler.

/// Each file's address and text.
type Files = &'static [(&'static str, &'static str)];

macro_rules! files {
    ($($path:literal),*) => {
        &[$(($path, include_str!(concat!("../../../web/src", $path)))),*]
    };
}

pub const HTML: &str = include_str!("../../../web/src/index.html");

const SCRIPTS: Files = files![
    "/actions.js",
    "/address.js",
    "/api.js",
    "/charts.js",
    "/dom.js",
    "/frame.js",
    "/page.js",
    "/parts.js",
    "/views/cluster.js",
    "/views/job.js",
    "/views/jobs.js",
    "/views/node.js",
    "/views/pools.js",
    "/views/profiles.js",
    "/views/task.js",
    "/views/tests.js",
    "/words.js",
    "/workers.js"
];
const STYLES: Files =
    files!["/styles/base.css", "/styles/charts.css", "/styles/parts.css", "/styles/tables.css"];

/// By content type.
pub const FILES: [(&str, Files); 3] = [
    ("text/javascript; charset=utf-8", SCRIPTS),
    ("text/css; charset=utf-8", STYLES),
    ("image/svg+xml", files!["/icon.svg"]),
];

//! The page's files. `make page` bundles `web/src` into `web/bundle`.

pub const HTML: &str = include_str!("../../../web/src/index.html");

const SCRIPT: &str = include_str!("../../../web/bundle/page.js"); // Missing? Run: make page
const STYLES: &str = include_str!("../../../web/bundle/page.css");

/// The address, content type and text of each.
pub const FILES: [(&str, &str, &str); 3] = [
    ("/page.js", "text/javascript; charset=utf-8", SCRIPT),
    ("/page.css", "text/css; charset=utf-8", STYLES),
    ("/icon.svg", "image/svg+xml", include_str!("../../../web/src/icon.svg")),
];

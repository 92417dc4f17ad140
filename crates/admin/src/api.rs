//! The HTTP API. `routes` lists its operations, and most other modules hold one resource's handlers.
//!
//! The doc comment of a field of a `...Json` type is its description in the OpenAPI document.

mod call;
mod cluster;
mod jobs;
pub mod metrics;
mod nodes;
pub mod openapi;
mod operation;
mod page;
mod pools;
mod profiles;
pub mod routes;
mod tasks;

pub use call::ApiCall;
pub use operation::{ApiOperation, QueryOption};

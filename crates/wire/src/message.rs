//! Control messages. They evolve by adding fields and variants; a tag is never reused.

pub mod cluster;
pub mod membership;
pub mod node;
pub mod post;
pub mod template;
pub mod worker;

use parhive_core::messages;

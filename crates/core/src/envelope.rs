//! The `envelope!` macro.

/// Pairs an enum of messages with the protobuf message that it travels in, whose `body` is `None`
/// for a variant that this release does not know.
#[macro_export]
macro_rules! envelope {
    ($name:ident in $envelope:ident) => {
        impl $name {
            pub fn sealed(self) -> $envelope {
                $envelope { body: Some(self) }
            }
        }
    };
}

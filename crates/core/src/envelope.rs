//! The `messages!` macro.

/// Declares an enum of messages, and the protobuf envelope that it travels in.
#[macro_export]
macro_rules! messages {
    ($(#[$doc:meta])* $name:ident in $envelope:ident, oneof = $path:tt, tags = $tags:tt {
        $($(#[$variant_doc:meta])* $variant:ident($body:ty) = $tag:tt,)+
    }) => {
        $(#[$doc])*
        #[derive(Clone, PartialEq, prost::Oneof)]
        pub enum $name {
            $($(#[$variant_doc])* #[prost(message, tag = $tag)] $variant($body),)+
        }

        #[derive(Clone, PartialEq, prost::Message)]
        pub struct $envelope {
            /// `None` for a variant that this release does not know.
            #[prost(oneof = $path, tags = $tags)]
            pub body: Option<$name>,
        }

        impl $name {
            pub fn sealed(self) -> $envelope {
                $envelope { body: Some(self) }
            }
        }
    };
}

//! `parallel.pool.Constant`.

use std::sync::Arc;

use parhive_core::Result;

use super::object::{Class, Object, Record};
use super::value::Value;
use super::wrong_arguments;
use crate::callbacks;
use crate::constant::Constant;

pub const CONSTANT: Class = Class {
    name: "parallel.pool.Constant",
    properties: &["Value"],
    // Showing it must not build its value.
    describe: Some(|_| Ok("  parallel.pool.Constant with the property Value\n".into())),
    revive: Some(revive),
    ..Class::PLAIN
};

fn revive(record: &Record) -> Result<Arc<dyn Object>> {
    Ok(Constant::with_id(record.identity_in("Key")?))
}

/// `Constant(value)`, `Constant(build, [clean up])`
pub fn constant(arguments: &[Value]) -> Result<Value> {
    match arguments {
        [_] | [Value::Function(_), Value::Function(_)] => {
            Constant::new(arguments.len()).map(Value::from)
        }
        _ => wrong_arguments(CONSTANT.name),
    }
}

impl Object for Constant {
    fn class(&self) -> &'static Class {
        &CONSTANT
    }

    fn get(&self, _: &str) -> Result<Value> {
        self.value()
    }

    fn is_valid(&self) -> Result<bool> {
        Ok(self.exists())
    }

    fn identity(&self) -> u64 {
        self.id
    }

    fn snapshot(&self) -> Result<Vec<(String, Value)>> {
        Ok(vec![("Key".into(), (self.id as f64).into())])
    }

    fn delete(&self) -> Result<()> {
        self.withdraw();
        callbacks::run()
    }
}

//! The job and task objects, and the functions that create, submit, control and read them.

pub mod batch;
pub mod control;
pub mod create;
pub mod dfeval;
pub mod find;
pub mod job;
pub mod recreate;
pub mod results;
pub mod submit;
pub mod task;
pub mod task_function;

//! TODO

pub mod doctor;
pub mod records;
pub mod tables;

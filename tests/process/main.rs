//! Runs the installed package in real Octave processes.

mod command_line;
mod docs;
mod lab;
mod lifecycle;
mod machine;
mod sandbox;
mod suites;
mod terminal;

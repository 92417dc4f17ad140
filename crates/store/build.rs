use parhive_codegen::{Config, Result, generate};

fn main() -> Result {
    let mut config = Config::new();
    // A large variant would make every record of its enum large.
    for field in [
        "ChangeEnvelope.body.edit_task",
        "ChangeEnvelope.body.submit",
        "EventEnvelope.body.job",
        "EventEnvelope.body.task",
    ] {
        config.boxed(field);
    }
    generate(&mut config)
}

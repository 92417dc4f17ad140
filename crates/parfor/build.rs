use parhive_codegen::{Config, Result, generate};

fn main() -> Result {
    let named = r#"#[derive(strum::IntoStaticStr)] #[strum(serialize_all = "lowercase")]"#;
    generate(Config::new().enum_attribute("Operator", named))
}

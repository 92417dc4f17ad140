//! Explains a remote worker's error when its cause is a file that only the client has.

use parhive_interp::interpreter::octave;
use parhive_interp::value::Value;
use parhive_shipping::package_of;
use parhive_store::files::as_path;

/// The client's file for the function that `message` reports as undefined, if there is one.
fn file_on_client(message: &str) -> Option<Vec<u8>> {
    let signs = ["' undefined", "not found", "unable to find"];
    let line = message.lines().next().filter(|it| signs.iter().any(|sign| it.contains(sign)))?;
    let name = line.split('\'').nth(1).or_else(|| line.rsplit([' ', '@']).next())?;
    let names = Value::texts(["", ".m", ".oct", ".mex"].map(|ending| format!("{name}{ending}")));
    let host = octave().ok()?.host;
    let found = host.invoke_builtin(&"file_in_loadpath".into(), &[names], 1).ok()?;
    match host.inspect(&found.item(0)).ok()? {
        Value::Text(file) if !file.is_empty() => Some(file),
        _ => None,
    }
}

/// Returns `message`, with advice added if the client has the missing file.
pub fn explain(message: &str) -> String {
    let Some(file) = file_on_client(message) else { return message.into() };
    let advice = match package_of(as_path(&file)) {
        Some(package) => format!("Install the package '{package}' on every node."),
        None => "Send it with addAttachedFiles.".into(),
    };
    format!(
        "{message}\nThe client has {}, and the worker's node does not. {advice}",
        as_path(&file).display()
    )
}

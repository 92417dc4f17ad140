//! The time and error properties that jobs, tasks and futures share.

use parhive_core::model::{Frame, TaskError, Time};
use parhive_interp::value::Value;
use parhive_report::tables;

/// `StartDateTime` and its kin are date numbers, and the classic `StartTime` is text.
pub fn time_property(property: &str, times: [Time; 4]) -> Option<Value> {
    let [.., started, finished] = times;
    if property == "RunningDuration" {
        return Some(
            tables::running_time(started, finished).unwrap_or_default().as_secs_f64().into(),
        );
    }
    let mut steps = ["Create", "Submit", "Start", "Finish"].into_iter().zip(times);
    steps.find_map(|(step, time)| match property.strip_prefix(step)? {
        "DateTime" => {
            Some(parhive_interp::dates::date_number(time).map_or(Value::EMPTY, Value::from))
        }
        "Time" => Some(parhive_interp::dates::time(time).into()),
        _ => None,
    })
}

/// As `catch` gives it, so that `rethrow` takes it.
pub fn error_value(TaskError { error, stack, .. }: &TaskError) -> Value {
    let frame = |Frame { file, name, line, column }: &Frame| {
        let [line, column] = [line, column].map(|&number| f64::from(number).into());
        Value::Cell(vec![Value::Text(file.clone()), name.as_str().into(), line, column])
    };
    let fields = ["file", "name", "line", "column"].map(String::from).into();
    Value::Struct(vec![
        ("message".into(), error.message.as_str().into()),
        ("identifier".into(), error.id.as_str().into()),
        ("stack".into(), Value::Structs(fields, stack.iter().map(frame).collect())),
    ])
}

//! The time and error properties that jobs, tasks and futures share.

use parhive_core::model::{Frame, TaskError, Time};
use parhive_interp::value::Value;
use parhive_report::tables;

/// The value of a time property, or `None` for any other. `times` are those of creation,
/// submission, start and finish. `StartDateTime` and the like are date numbers; the classic
/// `StartTime` and the like are text.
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
        "Time" => Some(parhive_interp::dates::local_time(time).into()),
        _ => None,
    })
}

/// The error as a struct like the one from `catch`, so that `rethrow` accepts it.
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

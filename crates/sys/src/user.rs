//! The user whose rights this process has.

use std::ffi::{CStr, c_char};

/// The most bytes that the text of a user's record may take.
const MAX_RECORD: usize = 1 << 20;

pub fn id() -> u32 {
    rustix::process::geteuid().as_raw()
}

/// `None` if the system has no name for the user, as in some containers.
pub fn login_name() -> Option<String> {
    let mut text: Vec<c_char> = vec![0; 1024];
    loop {
        // SAFETY: the record is plain data. If it is found, its name points into `text`.
        unsafe {
            let (mut record, mut found) = (std::mem::zeroed(), std::ptr::null_mut());
            match libc::getpwuid_r(id(), &mut record, text.as_mut_ptr(), text.len(), &mut found) {
                libc::ERANGE if text.len() < MAX_RECORD => text.resize(2 * text.len(), 0),
                0 if !found.is_null() => {
                    return Some(CStr::from_ptr(record.pw_name).to_string_lossy().into());
                }
                _ => return None,
            }
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_name_is_the_one_that_id_prints() {
        let output = std::process::Command::new("id").arg("-un").output().unwrap();
        let printed = String::from_utf8_lossy(&output.stdout).trim().to_string();
        assert_eq!(super::login_name(), output.status.success().then_some(printed));
    }
}

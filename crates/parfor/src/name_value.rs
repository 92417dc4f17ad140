//! `Name=value` in calls of parhive's functions. Octave takes it for an assignment, and would pass
//! only the value.

/// The functions that take options, or pass their arguments on to the user's function.
pub const FUNCTIONS: [&str; 30] = [
    "batch",
    "createCommunicatingJob",
    "createJob",
    "createMatlabPoolJob",
    "createParallelJob",
    "createTask",
    "dfeval",
    "dfevalasync",
    "fetchOutputs",
    "findJob",
    "findResource",
    "findTask",
    "parallel.cluster.Generic",
    "parallel.cluster.GridEngine",
    "parallel.cluster.LSF",
    "parallel.cluster.PBSPro",
    "parallel.cluster.Slurm",
    "parallel.cluster.Torque",
    "parallel.pool.PollableDataQueue",
    "parallel.validateProfile",
    "parfeval",
    "parfevalOnAll",
    "parforOptions",
    "parhive.settings",
    "parpool",
    "partition",
    "RandStream",
    "RandStream.create",
    "recreate",
    "validate",
];
/// Octave's limit on the length of a name, with room for a package and some blanks.
const MAX_WORD: usize = 80;

/// `called` may be a method, as in `cluster.batch`.
pub fn takes_options(called: &str) -> bool {
    FUNCTIONS.contains(&called)
        || called.rsplit('.').next().is_some_and(|it| FUNCTIONS.contains(&it))
}

/// Options are written like `IdleTimeout`. So `parpool (n = 4)` and `parpool (N = 4)` stay
/// assignments, as Octave's programs mean them.
fn is_option(name: &str) -> bool {
    let is_capitalised = name.starts_with(|first: char| first.is_ascii_uppercase())
        && name.contains(|letter: char| letter.is_ascii_lowercase());
    name == "ID" || is_capitalised && name.bytes().all(is_in_name)
}

fn is_in_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

/// The option that the text of an `argument` names, if it is `Name=value`.
pub fn option_in(argument: &str) -> Option<&str> {
    let (name, value) = argument.split_once('=')?;
    Some(name.trim_end()).filter(|name| is_option(name) && !value.starts_with('='))
}

/// Rewrites `Name=value` as `'Name',value` while the lexer reads it, so that no variable is set.
#[derive(Default)]
pub(crate) struct OptionRewriter {
    /// The last word, with its dots.
    word: String,
    has_word_ended: bool,
    depth: u32,
    /// The depth of each open call that takes options.
    calls: Vec<u32>,
    begins_argument: bool,
    /// The start of an argument that may turn out to be an option.
    held: String,
}

impl OptionRewriter {
    pub fn is_in_call(&self) -> bool {
        !self.calls.is_empty()
    }

    /// `is_code` is false within strings and comments.
    pub fn push(&mut self, byte: u8, is_code: bool, output: &mut Vec<u8>) {
        if !self.hold(byte, is_code, output) {
            output.push(byte);
        }
        if is_code {
            self.follow(byte);
        }
    }

    /// Whether `byte` is held back. If not, all that was held has been written.
    fn hold(&mut self, byte: u8, is_code: bool, output: &mut Vec<u8>) -> bool {
        let holds = match self.held.as_bytes().last() {
            None => is_code && self.begins_argument && byte.is_ascii_uppercase(),
            Some(b'=') => false,
            _ => self.held.len() < MAX_WORD && (is_in_name(byte) || b" \t=".contains(&byte)),
        };
        if holds {
            self.held.push(byte.into());
        } else if let held = std::mem::take(&mut self.held)
            && !held.is_empty()
        {
            match option_in(&held).filter(|_| byte != b'=') {
                Some(name) => output.extend(format!("'{name}',").bytes()),
                None => output.extend(held.bytes()),
            }
        }
        holds
    }

    fn follow(&mut self, byte: u8) {
        match byte {
            b' ' | b'\t' => return self.has_word_ended = true,
            b'(' | b'[' | b'{' => {
                self.depth = self.depth.saturating_add(1);
                self.calls
                    .extend((byte == b'(' && takes_options(&self.word)).then_some(self.depth));
            }
            b')' | b']' | b'}' => {
                self.calls.pop_if(|call| *call == self.depth);
                self.depth = self.depth.saturating_sub(1);
            }
            _ => {}
        }
        let is_in_word = is_in_name(byte) || byte == b'.';
        if std::mem::take(&mut self.has_word_ended) || !is_in_word {
            self.word.clear();
        }
        if is_in_word && self.word.len() < MAX_WORD {
            self.word.push(byte.into());
        }
        // A continuation or a comment may stand before an argument.
        if !b".%#".contains(&byte) {
            self.begins_argument = b"(,".contains(&byte) && self.calls.last() == Some(&self.depth);
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::header::HeaderRewriter;

    fn rewritten(source: &str, piece: usize) -> String {
        let (mut rewriter, mut output) = (HeaderRewriter::default(), Vec::new());
        source.as_bytes().chunks(piece).for_each(|piece| rewriter.rewrite(piece, &mut output));
        String::from_utf8(output).unwrap()
    }

    #[test]
    fn options_become_pairs() {
        for (source, expected) in [
            ("parpool(2, IdleTimeout=5)", "parpool(2, 'IdleTimeout',5)"),
            (
                "j = c.batch (@f, 1, {A, ','}, Pool = N,Tag='a=b');",
                "j = c.batch (@f, 1, {A, ','}, 'Pool', N,'Tag','a=b');",
            ),
            ("findJob(c, ... x\r\n ID=f(Ab=1))", "findJob(c, ... x\r\n 'ID',f(Ab=1))"),
            (
                "parfeval(@f, 1, RandStream('philox', Seed=1), On=1)",
                "parfeval(@f, 1, RandStream('philox', 'Seed',1), 'On',1)",
            ),
        ] {
            for piece in [1, 7, 1000] {
                assert_eq!(rewritten(source, piece), expected);
            }
        }
    }

    #[test]
    fn all_else_is_untouched() {
        for source in [
            "parpool(n = 4), parpool(N=4), Size = 2;",
            "batch(Ab == 1, Cd <= 2, Ef (1), Gh.Ij = 2, Kl Mn = 3, {Op=1}, Qr')",
            "mybatch(Name=1), create(Name=1), settings(Name=1)",
            "batch('x, Name=1') % batch(Name=1)\n",
        ] {
            assert_eq!(rewritten(source, 3), source);
        }
    }
}

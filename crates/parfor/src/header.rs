//! Mends the headers that MATLAB accepts and Octave's grammar does not, as the lexer reads them.
//!
//! `parfor (i = a:b)` becomes `parfor (i = a:b,Inf)`. Text is only inserted, and never a line
//! break, so line numbers, comments and strings stay as they were.

/// The most that mending adds for each header.
pub const NO_LIMIT: &[u8] = b",Inf";
const KEYWORD: &[u8] = b"parfor";

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Within {
    #[default]
    Code,
    Comment,
    RawString,
    EscapedString,
    Escape,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Header {
    #[default]
    None,
    AfterKeyword,
    Open {
        depth: u32,
        assigns: bool,
    },
}

/// Takes source text in pieces of any size.
#[derive(Default)]
pub struct Mender {
    within: Within,
    header: Header,
    block_comments: u32,
    /// The line's first few bytes that are not blank, to spot `%{` and `%}`.
    line_start: Vec<u8>,
    /// The current run of letters and dots, cut short where it cannot be the keyword.
    word: Vec<u8>,
    previous: u8,
    dots: u8,
    /// Words of a command such as `disp parfor (i = 1)` are text, not code.
    statement_words: u8,
    is_command: bool,
}

impl Mender {
    pub fn in_header(&self) -> bool {
        matches!(self.header, Header::Open { .. })
    }

    pub fn mend(&mut self, input: &[u8], output: &mut Vec<u8>) {
        for &byte in input {
            if self.step(byte) {
                output.extend_from_slice(NO_LIMIT);
            }
            output.push(byte);
        }
    }

    /// Whether `byte` closes a header that has no worker limit.
    fn step(&mut self, byte: u8) -> bool {
        if matches!(byte, b'\n' | b'\r') {
            self.end_line(byte);
            return false;
        }
        if !byte.is_ascii_whitespace() && self.line_start.len() < 3 {
            self.line_start.push(byte);
        }
        let mut closes = false;
        match (self.within, byte) {
            _ if self.block_comments > 0 => {}
            (Within::Code, _) => closes = self.code(byte),
            (Within::RawString, b'\'') => {
                self.within = Within::Code;
                // A second quote reopens the string, which is how `''` reads.
                self.previous = b' ';
                return false;
            }
            (Within::EscapedString, b'"') => self.within = Within::Code,
            (Within::EscapedString, b'\\') => self.within = Within::Escape,
            (Within::Escape, _) => self.within = Within::EscapedString,
            _ => {}
        }
        self.previous = byte;
        closes
    }

    fn end_line(&mut self, byte: u8) {
        if byte == b'\n' && self.previous == b'\r' {
            self.previous = byte;
            return;
        }
        match self.line_start[..] {
            [b'%' | b'#', b'{'] => self.block_comments += 1,
            [b'%' | b'#', b'}'] => self.block_comments = self.block_comments.saturating_sub(1),
            _ => {}
        }
        if self.dots < 3 {
            self.end_statement();
        }
        let continues_string = self.within == Within::Escape;
        self.within = if continues_string { Within::EscapedString } else { Within::Code };
        self.line_start.clear();
        self.word.clear();
        (self.previous, self.dots) = (byte, 0);
    }

    fn end_statement(&mut self) {
        (self.statement_words, self.is_command) = (0, false);
        if self.header == Header::AfterKeyword {
            self.header = Header::None;
        }
    }

    fn end_word(&mut self) {
        const BEFORE_A_STATEMENT: [&[u8]; 6] = [b"else", b"try", b"do", b"catch", b"spmd", b"if"];
        let word = self.word.strip_suffix(b"..").unwrap_or(&self.word);
        if word == KEYWORD && !self.is_command && self.header == Header::None {
            self.header = Header::AfterKeyword;
        } else if !word.is_empty() && self.header == Header::AfterKeyword {
            self.header = Header::None;
        }
        if !word.is_empty() {
            let opens = BEFORE_A_STATEMENT.contains(&word) || word.len() > 8;
            self.is_command |= self.statement_words == 0 && !opens && word != KEYWORD;
            self.statement_words = 1;
        }
        self.word.clear();
    }

    fn code(&mut self, byte: u8) -> bool {
        self.dots = if byte == b'.' { self.dots + 1 } else { 0 };
        if self.dots == 3 {
            self.end_word();
            self.within = Within::Comment;
            return false;
        }
        if byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.') {
            if self.word.len() <= KEYWORD.len() + 2 {
                self.word.push(byte);
            }
            return false;
        }
        self.end_word();
        let follows_value =
            self.previous.is_ascii_alphanumeric() || b"_.)]}'\"".contains(&self.previous);
        match byte {
            b'%' | b'#' => self.within = Within::Comment,
            b'"' => self.within = Within::EscapedString,
            b'\'' if !follows_value => self.within = Within::RawString,
            b',' | b';' => self.end_statement(),
            b'(' | b'=' => self.is_command = false,
            _ => {}
        }
        self.bracket(byte)
    }

    fn bracket(&mut self, byte: u8) -> bool {
        let (next, closes) = match (self.header, byte) {
            (Header::AfterKeyword, b'(') => (Header::Open { depth: 1, assigns: false }, false),
            (Header::Open { depth: 1, assigns }, b')') => (Header::None, assigns),
            (Header::Open { depth: 1, .. }, b',' | b';' | b']' | b'}') => (Header::None, false),
            (Header::Open { depth: 1, .. }, b'=') => {
                (Header::Open { depth: 1, assigns: true }, false)
            }
            (Header::Open { depth, assigns }, b'(' | b'[' | b'{') => {
                (Header::Open { depth: depth.saturating_add(1), assigns }, false)
            }
            (Header::Open { depth, assigns }, b')' | b']' | b'}') => {
                (Header::Open { depth: depth - 1, assigns }, false)
            }
            (header, _) => (header, false),
        };
        self.header = next;
        closes
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn mended(source: &[u8], piece: usize) -> Vec<u8> {
        let (mut mender, mut output) = (Mender::default(), Vec::new());
        source.chunks(piece).for_each(|piece| mender.mend(piece, &mut output));
        output
    }

    #[test]
    fn headers_without_a_limit_get_one() {
        // `§` marks where the limit belongs.
        for case in [
            "parfor (i = 1:n§)\n",
            "x = a'; parfor(i=1:numel(f(a, ')'))§), y(i) = i; end",
            "if x, parfor (i = [1, 2, 3]§) end, else parfor (k = 1:2§) end, end",
            "if (x) parfor (i = 1:2§) end, end",
            "parfor ... (\r\n (i = 1: ... ), \r\n n§) % )\r\n",
            "%{\nparfor (i = 1:2)\n%}\nparfor (i = 1:2§)",
            "s = 'it''s'; t = \"\\\"\"; parfor (i = 1:2§)",
        ] {
            for piece in [1, 7, 1000] {
                let output = mended(case.replace('§', "").as_bytes(), piece);
                assert_eq!(String::from_utf8(output).unwrap(), case.replace('§', ",Inf"));
            }
        }
    }

    #[test]
    fn everything_else_is_untouched() {
        for case in [
            "parfor (i = 1:n, 4)",
            "parfor i = (1:n)\nx = (y == 2)",
            "% parfor (i = 1:n)\n# parfor (i = 1:n)",
            "disp('parfor (i = 1:n)'), disp(\"a\\\nparfor (i = 1:n)\")",
            "x = [a 'it''s parfor (i = 1:n)']",
            "s.parfor(i == 1), myparfor(i = 1), parfor2(i = 1)",
            "x = 1 + ... parfor (i = 1:n)\n2",
            "%{\n %{\n %}\nparfor (i = 1:2)\n%}\n",
            "disp parfor (i = 1)",
        ] {
            assert_eq!(String::from_utf8(mended(case.as_bytes(), 5)).unwrap(), case);
        }
    }

    proptest! {
        #[test]
        fn mending_only_inserts_limits(source in "(parfor|[ (),=i'\"%{}.\\\\\n\\[\\]]){0,60}") {
            let output = String::from_utf8(mended(source.as_bytes(), 3)).unwrap();
            prop_assert_eq!(output.replace(",Inf", ""), source);
        }
    }
}

//! Rewrites the headers that MATLAB accepts and Octave's grammar does not, as the lexer reads them.
//!
//! `parfor (i = a:b)` becomes `parfor (i = a:b,Inf)`, and `spmd (m, n)` becomes
//! `spmd  __spmd__(m, n);`. Text is only inserted, and never a line break, so line numbers, comments
//! and strings stay as they were.

/// The function that a rewritten spmd header calls. It returns its arguments as a cell array.
pub const SPMD_HEADER: &str = "__spmd__";
const CALL: &[u8] = b" __spmd__";
const NO_LIMIT: &[u8] = b",Inf";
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

/// The text to insert before and after one byte.
type Insertion = (&'static [u8], &'static [u8]);
const NOTHING: Insertion = (b"", b"");

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Header {
    #[default]
    None,
    AfterKeyword,
    AfterSpmd,
    Arguments {
        depth: u32,
    },
    Open {
        depth: u32,
        assigns: bool,
    },
}

/// A streaming rewriter, which takes source text in pieces of any size.
#[derive(Default)]
pub struct HeaderRewriter {
    within: Within,
    header: Header,
    block_comments: u32,
    /// The line's first few bytes that are not blank, to spot `%{` and `%}`.
    line_start: Vec<u8>,
    /// The current word, with any dots. It is truncated once it is too long to be a keyword.
    word: Vec<u8>,
    previous: u8,
    dots: u8,
    /// Words of a command such as `disp parfor (i = 1)` are text, not code.
    statement_words: u8,
    is_command: bool,
}

impl HeaderRewriter {
    pub fn in_header(&self) -> bool {
        matches!(self.header, Header::Open { .. } | Header::Arguments { .. })
    }

    pub fn rewrite(&mut self, input: &[u8], output: &mut Vec<u8>) {
        for &byte in input {
            let (before, after) = self.step(byte);
            output.extend(before.iter().chain([&byte]).chain(after));
        }
    }

    fn step(&mut self, byte: u8) -> Insertion {
        if matches!(byte, b'\n' | b'\r') {
            self.end_line(byte);
            return NOTHING;
        }
        if !byte.is_ascii_whitespace() && self.line_start.len() < 3 {
            self.line_start.push(byte);
        }
        let mut insertion = NOTHING;
        match (self.within, byte) {
            _ if self.block_comments > 0 => {}
            (Within::Code, _) => insertion = self.code(byte),
            (Within::RawString, b'\'') => {
                self.within = Within::Code;
                // A second quote reopens the string, which is how `''` reads.
                self.previous = b' ';
                return NOTHING;
            }
            (Within::EscapedString, b'"') => self.within = Within::Code,
            (Within::EscapedString, b'\\') => self.within = Within::Escape,
            (Within::Escape, _) => self.within = Within::EscapedString,
            _ => {}
        }
        self.previous = byte;
        insertion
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
        if matches!(self.header, Header::AfterKeyword | Header::AfterSpmd) {
            self.header = Header::None;
        }
    }

    fn end_word(&mut self) {
        const BEFORE_A_STATEMENT: [&[u8]; 6] = [b"else", b"try", b"do", b"catch", b"spmd", b"if"];
        let word = self.word.strip_suffix(b"..").unwrap_or(&self.word);
        if !word.is_empty() && !self.in_header() {
            self.header = match word {
                KEYWORD if !self.is_command => Header::AfterKeyword,
                b"spmd" if !self.is_command => Header::AfterSpmd,
                _ => Header::None,
            };
        }
        if !word.is_empty() {
            let opens = BEFORE_A_STATEMENT.contains(&word) || word.len() > 8;
            self.is_command |= self.statement_words == 0 && !opens && word != KEYWORD;
            self.statement_words = 1;
        }
        self.word.clear();
    }

    fn code(&mut self, byte: u8) -> Insertion {
        self.dots = if byte == b'.' { self.dots + 1 } else { 0 };
        if self.dots == 3 {
            self.end_word();
            self.within = Within::Comment;
            return NOTHING;
        }
        if byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.') {
            if self.word.len() <= KEYWORD.len() + 2 {
                self.word.push(byte);
            }
            return NOTHING;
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

    fn bracket(&mut self, byte: u8) -> Insertion {
        let insertion;
        (self.header, insertion) = match (self.header, byte) {
            (Header::AfterSpmd, b'(') => (Header::Arguments { depth: 1 }, (CALL, NOTHING.1)),
            (Header::AfterSpmd, _) if !byte.is_ascii_whitespace() => (Header::None, NOTHING),
            (Header::Arguments { depth: 1 }, b')') => (Header::None, (NOTHING.0, &b";"[..])),
            (Header::Arguments { depth }, b'(') => {
                (Header::Arguments { depth: depth.saturating_add(1) }, NOTHING)
            }
            (Header::Arguments { depth }, b')') => {
                (Header::Arguments { depth: depth - 1 }, NOTHING)
            }
            _ => return if self.closes_loop_header(byte) { (NO_LIMIT, b"") } else { NOTHING },
        };
        insertion
    }

    /// Whether `byte` closes a parfor header that has no worker limit.
    fn closes_loop_header(&mut self, byte: u8) -> bool {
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

    fn rewritten(source: &[u8], piece: usize) -> Vec<u8> {
        let (mut rewriter, mut output) = (HeaderRewriter::default(), Vec::new());
        source.chunks(piece).for_each(|piece| rewriter.rewrite(piece, &mut output));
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
                let output = rewritten(case.replace('§', "").as_bytes(), piece);
                assert_eq!(String::from_utf8(output).unwrap(), case.replace('§', ",Inf"));
            }
        }
    }

    #[test]
    fn an_spmd_header_becomes_a_call() {
        for case in [
            "spmd «(2)» x = 1; end",
            "spmd«(pool, min(a(1), numel(')')))» % (2)\r\n",
            "if x, spmd ... (\n «()», end, end",
            "spmd «(1, ... )\n 4)»\n spmd «(0)», end",
        ] {
            for piece in [1, 7, 1000] {
                let output = rewritten(case.replace(['«', '»'], "").as_bytes(), piece);
                assert_eq!(
                    String::from_utf8(output).unwrap(),
                    case.replace('«', &format!(" {SPMD_HEADER}")).replace('»', ";")
                );
            }
        }
    }

    #[test]
    fn everything_else_is_untouched() {
        for case in [
            "spmd\n(x), end, spmd, (x), end, spmd x(2) = 1; end, spmd [a, b] = f(2); end",
            "% spmd (2)\ns.spmd(2), myspmd(2), disp spmd (2)\nx = 'spmd (2)'; spmd % (2)\n(x)",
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
            assert_eq!(String::from_utf8(rewritten(case.as_bytes(), 5)).unwrap(), case);
        }
    }

    proptest! {
        #[test]
        fn rewriting_only_inserts(source in "(parfor|spmd|[ (),=i'\"%{}.\\\\\n\\[\\]]){0,60}") {
            let output = String::from_utf8(rewritten(source.as_bytes(), 3)).unwrap();
            prop_assert_eq!(output.replace(",Inf", "").replace(" __spmd__", "").replace(';', ""), source);
        }
    }
}

//! Prints a tree, noting where each piece came from.

use std::io;

use swc_core::common::source_map::FileLinesResult;
use swc_core::common::sync::Lrc;
use swc_core::common::{self, BytePos, FileName, Loc, SourceMapper, Span, SpanSnippetError};
use swc_core::ecma::ast::{Program, SourceMapperExt};
use swc_core::ecma::codegen::{Config, Emitter, text_writer::WriteJs};

use crate::parse::offset_of;
use crate::source_map::{Anchor, SourceMap};
use crate::{SyntaxError, Transpiled};

/// Deeper code is indented no further, which keeps the output linear in size.
const MAX_INDENT: usize = 16;

pub(crate) fn emit(source: &str, program: &Program) -> Result<Transpiled, SyntaxError> {
    let mut emitter = Emitter {
        cfg: Config::default(),
        cm: Lrc::new(NoSource::default()),
        comments: None,
        wr: Writer {
            source,
            code: String::with_capacity(source.len() + 128),
            anchors: Vec::new(),
            indent: 0,
            at_line_start: true,
            pending: None,
        },
    };
    emitter.emit_program(program).map_err(|error| SyntaxError {
        message: format!("This code cannot be printed as JavaScript: {error}"),
        position: None,
    })?;
    let Writer { code, anchors, .. } = emitter.wr;
    let map = SourceMap::new(source, &code, anchors);
    Ok(Transpiled { code, map, traits: Default::default() })
}

/// Records byte offsets. swc's own writer counts lines and columns as it goes, which is slower and
/// misses the line breaks U+2028 and U+2029.
struct Writer<'a> {
    source: &'a str,
    code: String,
    anchors: Vec<Anchor>,
    indent: usize,
    at_line_start: bool,
    /// Where the next text comes from. The last report wins, so a start outranks the end before it.
    pending: Option<u32>,
}

impl Writer<'_> {
    fn note(&mut self, position: BytePos) {
        if !position.is_dummy() {
            self.pending = Some(offset_of(position) as u32);
        }
    }

    fn write(&mut self, span: Option<Span>, text: &str) -> io::Result<()> {
        if text.is_empty() {
            return Ok(());
        }
        if std::mem::take(&mut self.at_line_start) {
            let width = 2 * self.indent.min(MAX_INDENT);
            self.code.extend(std::iter::repeat_n(' ', width));
        }
        let span = span.unwrap_or_default();
        self.note(span.lo);
        if let Some(original) = self.pending.take() {
            self.anchors.push(Anchor { generated: self.code.len() as u32, original });
        }
        self.code.push_str(text);
        self.note(span.hi);
        Ok(())
    }

    /// swc reports no end for strings and regular expressions, whose insides must not be taken for
    /// tokens or comments by a lookup.
    fn write_literal(&mut self, span: Span, text: &str) -> io::Result<()> {
        let is_verbatim = |&start: &u32| {
            let written = self.source.get(start as usize..);
            written.is_some_and(|written| written.starts_with(text))
        };
        let start = self.pending.filter(is_verbatim);
        self.write(Some(span), text)?;
        self.pending = self.pending.or(start.map(|at| at + text.len() as u32));
        Ok(())
    }
}

impl WriteJs for Writer<'_> {
    fn increase_indent(&mut self) -> io::Result<()> {
        self.indent += 1;
        Ok(())
    }

    fn decrease_indent(&mut self) -> io::Result<()> {
        self.indent = self.indent.saturating_sub(1);
        Ok(())
    }

    fn write_line(&mut self) -> io::Result<()> {
        if !std::mem::replace(&mut self.at_line_start, true) {
            self.code.push('\n');
        }
        Ok(())
    }

    fn write_semi(&mut self, _: Option<Span>) -> io::Result<()> {
        self.write(None, ";")
    }

    fn write_space(&mut self) -> io::Result<()> {
        self.write(None, " ")
    }

    // The span that comes with a keyword or an operator is often that of a whole node.
    fn write_keyword(&mut self, span: Option<Span>, text: &'static str) -> io::Result<()> {
        self.note(span.unwrap_or_default().lo);
        self.write(None, text)
    }

    fn write_operator(&mut self, _: Option<Span>, text: &str) -> io::Result<()> {
        self.write(None, text)
    }

    fn write_punct(&mut self, span: Option<Span>, text: &'static str, _: bool) -> io::Result<()> {
        self.note(span.unwrap_or_default().lo);
        self.write(None, text)
    }

    fn write_param(&mut self, text: &str) -> io::Result<()> {
        self.write(None, text)
    }

    fn write_property(&mut self, text: &str) -> io::Result<()> {
        self.write(None, text)
    }

    fn write_comment(&mut self, text: &str) -> io::Result<()> {
        self.write(None, text)
    }

    fn write_str(&mut self, text: &str) -> io::Result<()> {
        self.write(None, text)
    }

    fn write_lit(&mut self, span: Span, text: &str) -> io::Result<()> {
        self.write_literal(span, text)
    }

    fn write_str_lit(&mut self, span: Span, text: &str) -> io::Result<()> {
        self.write_literal(span, text)
    }

    fn write_symbol(&mut self, span: Span, text: &str) -> io::Result<()> {
        self.write(Some(span), text)
    }

    fn care_about_srcmap(&self) -> bool {
        true
    }

    fn add_srcmap(&mut self, position: BytePos) -> io::Result<()> {
        self.note(position);
        Ok(())
    }

    fn commit_pending_semi(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Hides the source from the code generator, which would copy the text of every list, at every
/// level of nesting, only to keep its trailing comma.
#[derive(Default)]
struct NoSource(common::SourceMap);

impl SourceMapperExt for NoSource {
    fn get_code_map(&self) -> &dyn SourceMapper {
        self
    }

    fn is_on_same_line(&self, _: BytePos, _: BytePos) -> bool {
        true
    }
}

impl SourceMapper for NoSource {
    fn span_to_snippet(&self, _: Span) -> Result<String, Box<SpanSnippetError>> {
        Ok(String::new())
    }

    fn lookup_char_pos(&self, position: BytePos) -> Loc {
        self.0.lookup_char_pos(position)
    }

    fn span_to_lines(&self, span: Span) -> FileLinesResult {
        self.0.span_to_lines(span)
    }

    fn span_to_string(&self, span: Span) -> String {
        self.0.span_to_string(span)
    }

    fn span_to_filename(&self, span: Span) -> Lrc<FileName> {
        self.0.span_to_filename(span)
    }

    fn merge_spans(&self, left: Span, right: Span) -> Option<Span> {
        self.0.merge_spans(left, right)
    }

    fn call_span_if_macro(&self, span: Span) -> Span {
        span
    }

    fn doctest_offset_line(&self, line: usize) -> usize {
        line
    }
}

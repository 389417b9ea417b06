//! Text to tree, and which of the parser's complaints count.

use std::ops::Range;

use swc_core::common::comments::Comments;
use swc_core::common::sync::Lrc;
use swc_core::common::{BytePos, DUMMY_SP, FileName, SourceFile, Spanned};
use swc_core::ecma::ast::{EsVersion, Module, ModuleItem, Program};
use swc_core::ecma::parser::error::{Error, SyntaxError as Kind};
use swc_core::ecma::parser::{EsSyntax, PResult, Syntax, TsSyntax, parse_file_as_module, parse_file_as_program};

use crate::SyntaxError;

/// swc keeps position 0 for nodes that have no source.
const FIRST_POSITION: u32 = 1;

pub(crate) fn offset_of(position: BytePos) -> usize {
    position.0.saturating_sub(FIRST_POSITION) as usize
}

/// Parses `source[code]`, with spans that refer to all of `source`.
pub(crate) fn parse(
    source: &str,
    code: Range<usize>,
    jsx: bool,
    comments: Option<&dyn Comments>,
) -> Result<Module, SyntaxError> {
    let name = Lrc::new(FileName::Anon);
    let start = BytePos(code.start as u32 + FIRST_POSITION);
    let text = source[code.clone()].to_owned().into();
    let file = SourceFile::new(name.clone(), false, name, text, start);
    let typescript = Syntax::Typescript(TsSyntax { tsx: jsx, decorators: true, ..TsSyntax::default() });
    let javascript = Syntax::Es(EsSyntax {
        jsx,
        explicit_resource_management: true,
        allow_return_outside_function: true,
        ..EsSyntax::default()
    });

    let target = EsVersion::latest();
    let as_module = |syntax| judge(|errors| parse_file_as_module(&file, syntax, target, comments, errors));
    // The module grammar comes first, because a script would take `await (x)` for a call.
    let as_script =
        |syntax| judge(|errors| parse_file_as_program(&file, syntax, target, comments, errors)).map(into_module);
    let module = as_module(typescript).or_else(|error| {
        as_module(javascript)
            .or_else(|_| as_script(typescript))
            .or_else(|_| as_script(javascript))
            .map_err(|_| describe(source, code, &error))
    })?;
    // swc takes the comment `# note` for a private name.
    let mut starts = module.body.iter().map(|item| offset_of(item.span_lo()));
    if let Some(hash) = starts.find(|&start| source.as_bytes().get(start) == Some(&b'#')) {
        return Err(SyntaxError::at(source, hash, "Unexpected token '#'"));
    }
    Ok(Module { span: DUMMY_SP, ..module })
}

fn into_module(program: Program) -> Module {
    match program {
        Program::Module(module) => module,
        Program::Script(script) => {
            Module { body: script.body.into_iter().map(ModuleItem::Stmt).collect(), ..Module::default() }
        }
    }
}

/// The tree, or the first error that matters.
fn judge<T>(parse: impl FnOnce(&mut Vec<Error>) -> PResult<T>) -> Result<T, Error> {
    let mut recovered = Vec::new();
    let outcome = parse(&mut recovered);
    let first = (recovered.into_iter()).filter(|error| !is_tolerated(error.kind())).min_by_key(|error| error.span().lo);
    match (outcome, first) {
        (Err(fatal), Some(first)) if fatal.span().lo < first.span().lo => Err(fatal),
        (_, Some(first)) => Err(first),
        (outcome, None) => outcome,
    }
}

fn is_tolerated(kind: &Kind) -> bool {
    use Kind::*;

    let suits_a_function_body = matches!(kind, ReturnNotAllowed | InvalidNewTarget);
    // Whether the code is strict is known only once types are gone. V8 then judges these.
    let is_for_strict_code = matches!(
        kind,
        EvalAndArgumentsInStrict
            | InvalidIdentInStrict(_)
            | LabelledFunctionInStrict
            | LegacyCommentInModule
            | LegacyDecimal
            | LegacyOctal
            | WithInStrict
            | TS1085
            | TS1100
            | TS1102
            | TS2410
    );
    // tsc parses these, and emits working code.
    let is_about_types = matches!(
        kind,
        GetterSetterCannotBeOptional
            | GetterSetterCannotBeReadonly
            | PrivateNameModifier(_)
            | ReadOnlyMethod
            | SetterReturnType
            | TsAssertionBinaryOp
            | TsBindingPatCannotBeOptional
            | TsOptionalRestElement
            | TsRequiredAfterOptional
            | TS1015
            | TS1029(..)
            | TS1030(_)
            | TS1038
            | TS1047
            | TS1092
            | TS1093
            | TS1096
            | TS1183
            | TS1196
            | TS1243(..)
            | TS1244
            | TS1263
            | TS1273(_)
            | TS1274(_)
            | TS1277(_)
            | TS2206
            | TS2207
            | TS2371
            | TS2414
            | TS2427
            | TS2483
            | TS2499
            | TS2703
            | TS4112
            | TS18010
    );
    suits_a_function_body || is_for_strict_code || is_about_types
}

/// How much of the offending token a message quotes.
const QUOTED_LENGTH: usize = 40;

fn describe(source: &str, code: Range<usize>, error: &Error) -> SyntaxError {
    if let Kind::WithLabel { inner, .. } = error.kind() {
        return describe(source, code, inner);
    }
    let end_of_code = code.start + source[code].trim_end().len();
    let offset = offset_of(error.span().lo).min(end_of_code);
    let token = source.get(offset..offset_of(error.span().hi).min(end_of_code));
    let token: String =
        (token.unwrap_or_default().chars()).take_while(|&c| c != '\n' && c != '\r').take(QUOTED_LENGTH).collect();
    let unexpected = match token.as_str() {
        "" => "Unexpected end of input".to_owned(),
        token => format!("Unexpected token '{token}'"),
    };

    let message = match error.kind() {
        Kind::Eof => return SyntaxError::at(source, end_of_code, "Unexpected end of input"),
        Kind::Expected(..) if token.is_empty() => format!("{unexpected}. Look for a bracket left open"),
        Kind::Expected(expected, _) => format!("{unexpected}, expected '{expected}'"),
        // swc's list of what it expected can run to several lines.
        Kind::Unexpected { expected, .. } if expected.len() > QUOTED_LENGTH => unexpected,
        Kind::Unexpected { expected, .. } => format!("{unexpected}, expected {expected}"),
        Kind::TS1003 | Kind::ExpectedIdent => format!("{unexpected}, expected a name"),
        Kind::TS1109 => format!("{unexpected}, expected an expression"),
        Kind::TS1005 | Kind::ExpectedSemiForExprStmt { .. } => {
            format!("{unexpected}, expected ';' or a line break")
        }
        Kind::AwaitInFunction => {
            "'await' is only valid at the top level and in async functions. Mark this function async".into()
        }
        Kind::NonTopLevelImportExport | Kind::ImportExportInScript => {
            "'import' and 'export' statements are only valid at the top level. \
             Move this one there, or use await import(...)"
                .into()
        }
        kind => kind.msg().into_owned(),
    };
    SyntaxError::at(source, offset, message)
}

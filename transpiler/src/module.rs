//! A project's TypeScript or JSX file, as the JavaScript module that it stands for.

use swc_core::common::comments::{Comments, SingleThreadedComments};
use swc_core::ecma::ast::*;

use crate::compile::{Compiled, compile};
use crate::emit::emit;
use crate::envelope::Envelope;
use crate::names::Names;
use crate::nodes::{At, imported_binding, opens_with_use_strict, require_declaration, use_strict};
use crate::parse::parse;
use crate::survey::Survey;
use crate::{CompilerOptions, SyntaxError, Transpiled, nesting};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    CommonJs,
    Esm,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct ModuleOptions {
    pub jsx: bool,
    /// What the file's name or package says. `None` leaves it to the syntax.
    pub format: Option<Format>,
}

/// Transpiles a `.ts`, `.mts`, `.cts`, `.tsx` or `.jsx` file, and says how to run the result. Code
/// that can only run as an ES module is one, even if `options` asks for CommonJS: tsc accepts
/// `import` and `export` in such files.
///
/// # Errors
///
/// When `source` is neither TypeScript nor JavaScript.
pub fn module(
    source: &str,
    options: ModuleOptions,
    project: &CompilerOptions,
) -> Result<(Transpiled, Format), SyntaxError> {
    let code = Envelope::of_file(source).code;
    nesting::guard(source, code.clone(), || {
        let comments = options.jsx.then(SingleThreadedComments::default);
        let collector = comments.as_ref().map(|comments| comments as &dyn Comments);
        let parsed = parse(source, code.clone(), options.jsx, collector)?;
        let mut survey = Survey::of(&parsed);
        // Even without an annotation, an import or export may name nothing but a type.
        survey.typescript |= survey.scoped;
        let declared_esm = options.format == Some(Format::Esm)
            || survey.import_meta
            || survey.top_level_await
            || parsed.body.iter().any(is_empty_export);
        let is_strict = opens_with_use_strict(&parsed.body);

        let mut names = Names::new(source);
        let Compiled { module, helpers } = compile(source, parsed, &survey, project, comments.as_ref(), &mut names)?;
        let format =
            if declared_esm || module.body.iter().any(is_written_esm) { Format::Esm } else { Format::CommonJs };

        let prologue = is_strict.then(use_strict).into_iter().chain(helpers);
        let mut body: Vec<_> = prologue.map(ModuleItem::Stmt).collect();
        for item in module.body {
            match (item, format) {
                (ModuleItem::ModuleDecl(item), Format::Esm) => lower_for_esm(item, &mut names, &mut body),
                (ModuleItem::ModuleDecl(item), Format::CommonJs) => lower_for_commonjs(item, &mut body),
                (statement, _) => body.push(statement),
            }
        }
        let program = Program::Module(Module { body, ..module });
        Ok((emit(source, &program)?, format))
    })
}

/// `export {}` has no other purpose than to say that the file is an ES module.
fn is_empty_export(item: &ModuleItem) -> bool {
    let export = item.as_module_decl().and_then(ModuleDecl::as_export_named);
    export.is_some_and(|export| export.specifiers.is_empty() && !export.type_only)
}

fn is_written_esm(item: &ModuleItem) -> bool {
    item.as_module_decl().is_some_and(|declaration| match declaration {
        // One without a span is the JSX runtime's.
        ModuleDecl::Import(import) => !import.span.is_dummy(),
        ModuleDecl::TsImportEquals(_) | ModuleDecl::TsExportAssignment(_) | ModuleDecl::TsNamespaceExport(_) => false,
        _ => true,
    })
}

fn lower_for_commonjs(declaration: ModuleDecl, body: &mut Vec<ModuleItem>) {
    match declaration {
        ModuleDecl::Import(import) => {
            let at = At::start_of(import.span);
            let bindings = import.specifiers.into_iter().filter_map(imported_binding);
            let exports = at.call(at.variable("require"), [at.string(*import.src)]);
            body.push(at.constant(at.destructuring(bindings.collect()), exports).into());
        }
        ModuleDecl::TsImportEquals(import) => {
            let at = At::start_of(import.span);
            let exported = import.is_export.then(|| import.id.sym.clone());
            body.extend(require_declaration(*import, |at| at.variable("require")).map(Into::into));
            body.extend(exported.map(|name| assignment(at, "exports", &name, at.variable(&*name))));
        }
        ModuleDecl::TsExportAssignment(export) => {
            body.push(assignment(At::start_of(export.span), "module", "exports", *export.expr));
        }
        _ => {}
    }
}

/// `object.property = value;`
fn assignment(at: At, object: &str, property: &str, value: Expr) -> ModuleItem {
    let target = MemberExpr {
        span: at.span(),
        obj: at.variable(object).into(),
        prop: IdentName::new(property.into(), at.span()).into(),
    };
    let assignment = AssignExpr { span: at.span(), op: AssignOp::Assign, left: target.into(), right: value.into() };
    at.statement(assignment.into()).into()
}

fn lower_for_esm(declaration: ModuleDecl, names: &mut Names, body: &mut Vec<ModuleItem>) {
    match declaration {
        ModuleDecl::TsImportEquals(import) => {
            let at = At::start_of(import.span);
            let exported = import.is_export.then(|| import.id.clone());
            let builtin = names.fresh("module");
            body.push(import_default(at.ident(builtin.clone()), "node:module"));
            let require = |at: At| {
                let meta = MetaPropExpr { span: at.span(), kind: MetaPropKind::ImportMeta };
                let create = at.member(at.variable(builtin.clone()), "createRequire");
                at.call(create, [at.member(meta.into(), "url")])
            };
            body.extend(require_declaration(*import, require).map(Into::into));
            body.extend(exported.map(|local| export_as(local.clone(), local.into())));
        }
        // Both `import` and `require` then see the value, as they would in CommonJS.
        ModuleDecl::TsExportAssignment(export) => {
            let at = At::start_of(export.span);
            let local = at.ident(names.fresh("exports"));
            body.push(at.constant(local.clone(), at.detached(*export.expr)).into());
            body.push(export_as(local.clone(), at.ident("default").into()));
            body.push(export_as(local, Str::from("module.exports").into()));
        }
        ModuleDecl::TsNamespaceExport(_) => {}
        declaration => body.push(declaration.into()),
    }
}

fn import_default(local: Ident, specifier: &str) -> ModuleItem {
    let span = local.span;
    ModuleItem::from(ImportDecl {
        span,
        specifiers: vec![ImportDefaultSpecifier { span, local }.into()],
        src: Box::new(specifier.into()),
        type_only: false,
        with: None,
        phase: ImportPhase::Evaluation,
    })
}

fn export_as(local: Ident, name: ModuleExportName) -> ModuleItem {
    let span = local.span;
    let specifier = ExportNamedSpecifier { span, orig: local.into(), exported: Some(name), is_type_only: false };
    ModuleItem::from(NamedExport { span, specifiers: vec![specifier.into()], src: None, type_only: false, with: None })
}

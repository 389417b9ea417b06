//! Nothing imports a snippet, so of its exports only the default one matters.

use swc_core::common::Span;
use swc_core::ecma::ast::*;

use super::Lowering;
use super::imports::is_default;
use crate::SyntaxError;
use crate::nodes::At;

pub(super) struct DefaultExport {
    pub at: At,
    /// Holds the value once the snippet has reached its end.
    pub variable: Ident,
    /// The snippet's own name for the value, if it has one.
    pub name: Option<Id>,
}

impl Lowering<'_> {
    pub(super) fn export_list(&mut self, export: NamedExport) -> Result<(), SyntaxError> {
        let at = At::start_of(export.span);
        let mut names = Vec::new();
        // The name that is exported as `default`, where `None` is the whole namespace.
        let mut defaults = Vec::new();
        for specifier in export.specifiers {
            match specifier {
                ExportSpecifier::Named(ExportNamedSpecifier { orig, exported, .. }) => {
                    if is_default(exported.as_ref().unwrap_or(&orig)) {
                        defaults.push(Some(orig.clone()));
                    }
                    names.push(orig);
                }
                ExportSpecifier::Namespace(all) if is_default(&all.name) => defaults.push(None),
                ExportSpecifier::Namespace(_) | ExportSpecifier::Default(_) => {}
            }
        }

        let Some(specifier) = export.src else {
            for name in defaults {
                if let Some(ModuleExportName::Ident(variable)) = name {
                    self.export_variable(export.span, variable)?;
                }
            }
            return Ok(());
        };
        let namespace = self.names.fresh("import");
        let load = self.load(at, *specifier, names, export.with);
        self.imports.push(at.constant(at.ident(namespace.clone()), load));
        for name in defaults {
            let namespace = at.variable(namespace.clone());
            let value = match name {
                Some(name) => at.export_of(namespace, &name),
                None => namespace,
            };
            self.export_default_expression(export.span, value)?;
        }
        Ok(())
    }

    pub(super) fn export_default_declaration(&mut self, export: ExportDefaultDecl) -> Result<(), SyntaxError> {
        let (variable, declaration) = match export.decl {
            DefaultDecl::Fn(FnExpr { ident: Some(ident), function }) => {
                (ident.clone(), Decl::Fn(FnDecl { ident, declare: false, function }))
            }
            DefaultDecl::Class(ClassExpr { ident: Some(ident), class }) => {
                (ident.clone(), Decl::Class(ClassDecl { ident, declare: false, class }))
            }
            DefaultDecl::Fn(function) => return self.export_default_expression(export.span, function.into()),
            DefaultDecl::Class(class) => return self.export_default_expression(export.span, class.into()),
            DefaultDecl::TsInterfaceDecl(_) => return Ok(()),
        };
        self.statements.push(declaration.into());
        self.export_variable(export.span, variable)
    }

    pub(super) fn export_default_expression(&mut self, span: Span, value: Expr) -> Result<(), SyntaxError> {
        let at = At::start_of(span);
        let name = value.unwrap_parens().as_ident().map(Ident::to_id);
        let variable = at.ident(self.names.fresh("default"));
        // `{ default: value }` names an anonymous function or class as `export default` does.
        let property = KeyValueProp { key: at.ident("default").into(), value: value.into() };
        let holder = ObjectLit { span: at.span(), props: vec![Prop::KeyValue(property).into()] };
        let value = at.member(holder.into(), "default");
        self.statements.push(at.constant(variable.clone(), value));
        self.set_default(span, variable, name)
    }

    fn export_variable(&mut self, span: Span, variable: Ident) -> Result<(), SyntaxError> {
        let name = variable.to_id();
        self.set_default(span, variable, Some(name))
    }

    fn set_default(&mut self, span: Span, variable: Ident, name: Option<Id>) -> Result<(), SyntaxError> {
        let at = At::start_of(span);
        match self.default_export.replace(DefaultExport { at, variable, name }) {
            Some(_) => Err(SyntaxError::at_span(self.source, span, "Only one default export is allowed")),
            None => Ok(()),
        }
    }
}

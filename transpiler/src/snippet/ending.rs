//! What a snippet gives when it reaches its end without a `return`.

use swc_core::common::Span;
use swc_core::common::util::take::Take;
use swc_core::ecma::ast::*;

use super::Lowering;
use super::exports::DefaultExport;
use crate::names::for_each_ident;
use crate::nodes::At;

/// The span of the expression statement that ends the snippet. It is chosen on the tree as written,
/// because namespaces and decorators are lowered to expression statements too.
pub(super) fn last_expression(items: &[ModuleItem]) -> Option<Span> {
    let last = items.iter().filter_map(ModuleItem::as_stmt).rfind(|statement| !is_inert(statement))?;
    let is_directive = last.is_use_strict() && items.len() > 1;
    last.as_expr().filter(|_| !is_directive).map(|statement| statement.span)
}

/// Whether nothing happens when control passes the statement.
fn is_inert(statement: &Stmt) -> bool {
    match statement {
        Stmt::Empty(_) | Stmt::Decl(Decl::Fn(_) | Decl::TsInterface(_) | Decl::TsTypeAlias(_)) => true,
        Stmt::Decl(Decl::Var(variable)) => variable.declare,
        Stmt::Decl(Decl::Class(class)) => class.declare,
        Stmt::Decl(Decl::TsEnum(enumeration)) => enumeration.declare,
        Stmt::Decl(Decl::TsModule(namespace)) => namespace.declare,
        _ => false,
    }
}

impl Lowering<'_> {
    /// Appends the statements that return the result.
    pub(super) fn end(&mut self, last_expression: Option<Span>) {
        let Some(export) = self.default_export.take() else {
            let value = last_expression.and_then(|span| self.take_value(span, false));
            return self.return_last_expression(value);
        };
        let (at, value) = (export.at, Expr::from(export.variable.clone()));
        if !self.may_be_called_already(&export) {
            let result = self.call_host(at, "callIfFunction", [value]);
            return self.statements.push(self.return_default_export(at, result));
        }

        // A function that the snippet uses by itself is not its result.
        let last = last_expression.and_then(|span| self.take_value(span, true));
        let kind = UnaryExpr { span: at.span(), op: UnaryOp::TypeOf, arg: value.clone().into() };
        let is_data =
            BinExpr { span: at.span(), op: BinaryOp::NotEqEq, left: kind.into(), right: at.string("function").into() };
        self.statements.push(Stmt::If(IfStmt {
            span: at.span(),
            test: is_data.into(),
            cons: self.return_default_export(at, value).into(),
            alt: None,
        }));
        self.return_last_expression(last);
    }

    fn return_default_export(&self, at: At, value: Expr) -> Stmt {
        at.returning(self.call_host(at, "defaultExport", [at.awaited(value)]))
    }

    fn return_last_expression(&mut self, value: Option<(At, Expr)>) {
        let at = value.as_ref().map_or(At::NOWHERE, |(at, _)| *at);
        let value = value.map(|(_, value)| at.awaited(value));
        self.statements.push(at.returning(self.call_host(at, "lastExpression", value)));
    }

    /// An expression for the value of the statement at `span`. The statement itself is moved to the
    /// end if nothing would run in between, and otherwise leaves its value in a variable.
    fn take_value(&mut self, span: Span, must_stay: bool) -> Option<(At, Expr)> {
        let at = At::start_of(span);
        let index =
            (self.statements.iter()).rposition(|statement| statement.as_expr().is_some_and(|it| it.span == span))?;
        let value = *self.statements[index].as_mut_expr()?.expr.take();
        if !must_stay && self.statements[index + 1..].iter().all(is_inert) {
            self.statements.remove(index);
            return Some((at, at.parenthesized(value)));
        }
        let variable = at.ident(self.names.fresh("last"));
        self.statements[index] = at.constant(variable.clone(), at.detached(value));
        Some((at, variable.into()))
    }

    /// Whether the default export is named outside its own declaration, and is not a known class.
    fn may_be_called_already(&self, export: &DefaultExport) -> bool {
        let Some(name) = &export.name else {
            return false;
        };
        let is_name = |ident: &Ident| ident.sym == name.0 && ident.ctxt == name.1;
        let mut is_named = false;
        let mut note = |ident: &Ident| is_named |= is_name(ident);
        for statement in &self.statements {
            match statement {
                Stmt::Decl(Decl::Fn(function)) if is_name(&function.ident) => {}
                Stmt::Decl(Decl::Class(class)) if is_name(&class.ident) => return false,
                Stmt::Decl(Decl::Var(declaration)) => {
                    for declarator in &declaration.decls {
                        match declarator.name.as_ident() {
                            Some(declared) if is_name(declared) => {
                                if declarator.init.as_ref().is_some_and(|it| it.is_class()) {
                                    return false;
                                }
                            }
                            Some(declared) if declared.sym == export.variable.sym => {}
                            _ => for_each_ident(declarator, &mut note),
                        }
                    }
                }
                _ => for_each_ident(statement, &mut note),
            }
        }
        is_named
    }
}

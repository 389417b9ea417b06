//! Makes the few kinds of node that lowering needs.

use swc_core::atoms::Atom;
use swc_core::common::Span;
use swc_core::ecma::ast::*;

/// Makes nodes that all map to one place in the source.
#[derive(Clone, Copy)]
pub(crate) struct At(Span);

impl At {
    /// For code that stands for nothing in the source.
    pub const NOWHERE: Self = Self(swc_core::common::DUMMY_SP);

    pub fn start_of(span: Span) -> Self {
        Self(span.shrink_to_lo())
    }

    pub fn span(self) -> Span {
        self.0
    }

    pub fn ident(self, name: impl Into<Atom>) -> Ident {
        Ident::new_no_ctxt(name.into(), self.0)
    }

    pub fn variable(self, name: impl Into<Atom>) -> Expr {
        self.ident(name).into()
    }

    pub fn string(self, value: impl Into<Str>) -> Expr {
        Expr::from(Str { span: self.0, raw: None, ..value.into() })
    }

    pub fn member(self, object: Expr, name: &str) -> Expr {
        self.property(object, MemberProp::Ident(IdentName::new(name.into(), self.0)))
    }

    /// The export `name` of a module's namespace.
    pub fn export_of(self, namespace: Expr, name: &ModuleExportName) -> Expr {
        match name {
            ModuleExportName::Ident(name) => self.member(namespace, &name.sym),
            ModuleExportName::Str(name) => {
                let key = ComputedPropName { span: self.0, expr: self.string(name.clone()).into() };
                self.property(namespace, key.into())
            }
        }
    }

    fn property(self, object: Expr, prop: MemberProp) -> Expr {
        Expr::Member(MemberExpr { span: self.0, obj: object.into(), prop })
    }

    pub fn call(self, callee: Expr, arguments: impl IntoIterator<Item = Expr>) -> Expr {
        Expr::Call(CallExpr {
            span: self.0,
            callee: Callee::Expr(callee.into()),
            args: arguments.into_iter().map(ExprOrSpread::from).collect(),
            ..CallExpr::default()
        })
    }

    pub fn parenthesized(self, inner: Expr) -> Expr {
        Expr::Paren(ParenExpr { span: self.0, expr: inner.into() })
    }

    /// `(0, value)`: as a callee it passes no `this`, and as an initialiser it takes no name.
    pub fn detached(self, value: Expr) -> Expr {
        let zero = Number { span: self.0, value: 0.0, raw: None };
        self.parenthesized(Expr::Seq(SeqExpr { span: self.0, exprs: vec![Expr::from(zero).into(), value.into()] }))
    }

    pub fn awaited(self, value: Expr) -> Expr {
        Expr::Await(AwaitExpr { span: self.0, arg: value.into() })
    }

    pub fn constant(self, pattern: impl Into<Pat>, value: Expr) -> Stmt {
        Stmt::from(VarDecl {
            span: self.0,
            kind: VarDeclKind::Const,
            decls: vec![VarDeclarator {
                span: self.0,
                name: pattern.into(),
                init: Some(value.into()),
                definite: false,
            }],
            ..VarDecl::default()
        })
    }

    /// `{ name: local, ... }`, which takes exports out of a namespace.
    pub fn destructuring(self, bindings: Vec<(ModuleExportName, Ident)>) -> Pat {
        let props = bindings.into_iter().map(|(name, local)| {
            let key = match name {
                ModuleExportName::Ident(name) => PropName::Ident(name.into()),
                ModuleExportName::Str(name) => PropName::Str(name),
            };
            ObjectPatProp::KeyValue(KeyValuePatProp { key, value: local.into() })
        });
        Pat::Object(ObjectPat { span: self.0, props: props.collect(), optional: false, type_ann: None })
    }

    pub fn statement(self, expression: Expr) -> Stmt {
        Stmt::Expr(ExprStmt { span: self.0, expr: expression.into() })
    }

    pub fn returning(self, value: Expr) -> Stmt {
        Stmt::Return(ReturnStmt { span: self.0, arg: Some(value.into()) })
    }
}

/// `import x = require("y")` as a `const`. The TypeScript pass has lowered the other form,
/// `import x = A.b`.
pub(crate) fn require_declaration(import: TsImportEqualsDecl, require: impl Fn(At) -> Expr) -> Option<Stmt> {
    let at = At::start_of(import.span);
    let specifier = import.module_ref.ts_external_module_ref()?.expr;
    Some(at.constant(import.id, at.call(require(at), [at.string(specifier)])))
}

/// The name of an export that a specifier asks for, and the variable that it goes to. `None` for
/// `* as namespace`.
pub(crate) fn imported_binding(specifier: ImportSpecifier) -> Option<(ModuleExportName, Ident)> {
    match specifier {
        ImportSpecifier::Named(ImportNamedSpecifier { imported, local, .. }) => {
            Some((imported.unwrap_or_else(|| local.clone().into()), local))
        }
        ImportSpecifier::Default(ImportDefaultSpecifier { span, local }) => {
            Some((At::start_of(span).ident("default").into(), local))
        }
        ImportSpecifier::Namespace(_) => None,
    }
}

/// Whether the directives that open `items` include `"use strict"`.
pub(crate) fn opens_with_use_strict(items: &[ModuleItem]) -> bool {
    (items.iter().map_while(ModuleItem::as_stmt))
        .take_while(|statement| statement.as_expr().is_some_and(|it| matches!(*it.expr, Expr::Lit(Lit::Str(_)))))
        .any(Stmt::is_use_strict)
}

pub(crate) fn use_strict() -> Stmt {
    At::NOWHERE.statement(At::NOWHERE.string("use strict"))
}

//! The resolver on real files, of which a policy hides some.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use run_code_files::LocalFiles;
use run_code_policy::{Policy, Right};
use run_code_resolver::{Kind, Request, ResolveError, Resolved, Resolver};
use tempfile::TempDir;

struct Tree {
    root: PathBuf,
    resolver: Resolver,
    _directory: TempDir,
}

impl Tree {
    fn new(files: &[&str], readable: &[&str]) -> Self {
        let directory = TempDir::new().unwrap();
        let root = directory.path().canonicalize().unwrap();
        let policy = Policy::with_files(readable.iter().map(|path| (root.join(path), Right::Read)));
        let resolver =
            Resolver::new(Arc::new(LocalFiles::new(Arc::new(policy), Box::new(drop), Default::default()).unwrap()));
        let tree = Self { root, resolver, _directory: directory };
        files.iter().for_each(|file| tree.create(file));
        tree
    }

    fn create(&self, file: &str) {
        let path = self.root.join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, "").unwrap();
    }

    fn require(&mut self, specifier: &str) -> Result<Resolved, ResolveError> {
        self.resolver.resolve(&Request {
            specifier: specifier.into(),
            importer: self.root.join("app/main.js"),
            kind: Kind::Require,
            extensions: vec![".js".into()],
            roots: None,
        })
    }

    fn assert_finds(&mut self, specifier: &str, file: &str) {
        assert_eq!(self.require(specifier).unwrap(), Resolved::File(self.root.join(file)));
    }
}

#[test]
fn a_hidden_file_is_denied_and_an_absent_one_is_missing() {
    let mut tree = Tree::new(&["app/open.js", "hidden/secret.js"], &["app"]);
    tree.assert_finds("./open", "app/open.js");
    assert!(matches!(tree.require("../hidden/secret"), Err(ResolveError::Denied { .. })));
    assert!(matches!(tree.require("./absent"), Err(ResolveError::Missing { .. })));
}

#[test]
fn packages_load_when_nothing_else_is_readable() {
    let mut tree =
        Tree::new(&["app/main.js", "node_modules/a/index.js", "node_modules/b/index.js"], &["node_modules/a"]);
    tree.assert_finds("a", "node_modules/a/index.js");
    assert!(matches!(tree.require("b"), Err(ResolveError::Denied { .. })));
}

#[test]
fn a_miss_is_not_remembered() {
    let mut tree = Tree::new(&["app/main.js"], &["app"]);
    assert!(tree.require("./late").is_err());
    tree.create("app/late.js");
    tree.assert_finds("./late", "app/late.js");
}

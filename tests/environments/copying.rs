//! `env cp`.

use crate::world::World;

on_both! {
    files_and_trees_are_copied_as_cp_would in "busybox",
}

fn files_and_trees_are_copied_as_cp_would(world: &World) {
    let (name, project) = (world.create("dev"), &world.project);
    let (at, large) = (|path: &str| format!("{name}:{path}"), Vec::from_iter((0..3_000_000).map(|_| fastrand::u8(..))));
    project.write("tree/sub/large", &large).write("tree/denied", "fake-secret").write("../Downloads/a b", "outside");
    std::fs::create_dir(project.path("tree/empty")).unwrap();
    world.env(&["cp", "tree", &at("copy"), "--deny-read", "tree/denied"]).failed().says("tree/denied");
    world.env(&["cp", "../Downloads/a b", &at("copy")]).ok();
    world.env(&["cp", "../Downloads/a b", &at("~/renamed")]).ok();
    let listing = "copy\ncopy/a b\ncopy/empty\ncopy/sub\ncopy/sub/large\noutside";
    assert_eq!(world.sh(&name, "find copy | LC_ALL=C sort; cat ~/renamed"), listing);

    world.env(&["cp", &at("copy"), "../Downloads"]).ok();
    assert!(std::fs::read(project.path("../Downloads/copy/sub/large")).unwrap() == large);
    assert!(project.path("../Downloads/copy/empty").is_dir());
    let copied = world.env(&["cp", &at("copy/a b"), "tree/denied"]).ok();
    assert_eq!(project.read("tree/denied"), "outside");
    project.cli(&["undo", &copied.field("id")]);
    assert_eq!(project.read("tree/denied"), "fake-secret");

    world.env(&["cp", &at("copy/a b"), ".envrc"]).failed().says(".envrc");
    assert!(!project.path(".envrc").exists());
    world.env(&["cp", &at("missing"), "."]).fails("not_found", "missing does not exist");
    world.env(&["cp", &at("copy"), "tree/denied"]).fails("usage", "not a directory");
    world.env(&["cp", "a", "b"]).fails("usage", "NAME:PATH");
}

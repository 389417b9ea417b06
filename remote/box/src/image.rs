//! The image of a data directory.

use std::fs;
use std::path::PathBuf;

use bollard::query_parameters::TagImageOptions;
use run_code_backends::docker::Engine;

use super::data::{Data, create_private};
use super::{Request, Result, at};

/// What pi-box's own Dockerfile builds, and its data directories start from. No registry has it.
const PI_BOX_BASE: &str = "pi-box";

/// Builds the image if need be, and gives its id.
pub async fn provide(engine: &Engine, request: &Request<'_>, data: &Data) -> Result<String> {
    let network = request.settings.docker_network.as_deref();
    let dockerfile = data.path.join("Dockerfile");
    let recipe = fs::read(&dockerfile).map_err(at(&dockerfile))?;
    if starts_from_pi_box(&encoding_rs::UTF_8.decode(&recipe).0)
        && engine.client().inspect_image(PI_BOX_BASE).await.is_err()
    {
        let base = engine.build_image(&base_recipe(request, data)?, network, request.tell).await?;
        let options = TagImageOptions { repo: Some(PI_BOX_BASE.into()), tag: Some("latest".into()) };
        let tagged = engine.client().tag_image(&base, Some(options)).await;
        tagged.map_err(|error| engine.failure("name pi-box's base image", &error))?;
    }
    Ok(engine.build_image(&dockerfile, network, request.tell).await?)
}

fn starts_from_pi_box(recipe: &str) -> bool {
    recipe.lines().any(|line| {
        let mut words = line.split_whitespace().filter(|word| !word.starts_with("--"));
        words.next().is_some_and(|word| word.eq_ignore_ascii_case("from"))
            && words.next().is_some_and(|image| image.trim_end_matches(":latest") == PI_BOX_BASE)
    })
}

/// Gives the Dockerfile of the pi-box checkout around the data directory, or else ours.
fn base_recipe(request: &Request, data: &Data) -> Result<PathBuf> {
    if ["Dockerfile", "entrypoint.sh"].iter().all(|name| data.path.with_file_name(name).is_file()) {
        return Ok(data.path.with_file_name("Dockerfile"));
    }
    let directory = request.project.state_dir().join("box");
    create_private(&directory)?;
    let file = directory.join("Dockerfile");
    fs::write(&file, include_str!("template/base.Dockerfile")).map_err(at(&file))?;
    Ok(file)
}

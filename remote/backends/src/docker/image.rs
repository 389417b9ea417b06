//! Pulls and builds images.

use std::collections::HashMap;
use std::path::Path;

use bollard::models::SystemVersion;
use bollard::query_parameters::{BuildImageOptions, CreateImageOptions};
use futures_util::TryStreamExt;
use run_code_config::ImageSource;

use super::client::Client;
use super::context::{NAME_IN_CONTEXT, context, named_places};
use super::engine::{cause_of, status_of};
use super::fitting::is_podman;
use super::{Engine, Progress};
use crate::{BackendError, Result};

impl Engine {
    /// Gives an image's id, or `None` if the engine lacks it.
    pub async fn image_id(&self, name: &str) -> Result<Option<String>> {
        match self.client().inspect_image(name).await {
            Ok(image) => Ok(image.id),
            Err(error) if status_of(&error) == Some(404) => Ok(None),
            Err(error) => Err(self.failure(&format!("look for the image {name}"), &error)),
        }
    }

    /// Pulls or builds an image, and gives its id. `network` is for the steps of a build.
    pub async fn provide_image(
        &self,
        source: &ImageSource,
        network: Option<&str>,
        progress: Progress<'_>,
    ) -> Result<String> {
        match source {
            ImageSource::Name(name) => self.ensure_image(name, progress).await,
            ImageSource::Dockerfile(file) => self.build_image(file, network, progress).await,
        }
    }

    /// Pulls it if it is missing, and gives its id.
    pub async fn ensure_image(&self, name: &str, progress: Progress<'_>) -> Result<String> {
        if let Some(id) = self.image_id(name).await? {
            return Ok(id);
        }
        progress(format!("pulling the image {name}"));
        // With no tag, the engine would pull them all.
        let has_tag = name.rsplit('/').next().is_some_and(|last| last.contains([':', '@']));
        let from_image = Some(if has_tag { name.to_owned() } else { format!("{name}:latest") });
        let options = CreateImageOptions { from_image, ..CreateImageOptions::default() };
        let failed = |cause: String| {
            BackendError(format!(
                "the image {name} is missing, and could not be pulled: {cause}. Check its name, \
                 or get it with `docker pull {name}`, which can sign in to a private registry"
            ))
        };
        let mut pulling = self.client().create_image(Some(options), None, None);
        let mut told = HashMap::new();
        while let Some(step) = pulling.try_next().await.map_err(|error| failed(cause_of(&error)))? {
            let tenths =
                step.progress_detail.and_then(|detail| detail.current?.saturating_mul(10).checked_div(detail.total?));
            let share = tenths.map(|tenths| format!(" {tenths}0%")).unwrap_or_default();
            let (layer, state) = (step.id.unwrap_or_default(), step.status.unwrap_or_default() + &share);
            if told.insert(layer.clone(), state.clone()).as_ref() != Some(&state) {
                progress(format!("{layer} {state}").trim().to_owned());
            }
        }
        self.image_id(name).await?.ok_or_else(|| failed("the engine gave no reason".into()))
    }

    /// Builds it unless this Dockerfile, as it is now, has been built. Gives the image's id.
    pub async fn build_image(
        &self,
        dockerfile: &Path,
        network: Option<&str>,
        progress: Progress<'_>,
    ) -> Result<String> {
        let shown = dockerfile.display();
        let failed = |cause: String| {
            BackendError(format!("the image of {shown} could not be built: {cause}. Correct the file, and try again"))
        };
        let text = std::fs::read(dockerfile).map_err(|error| failed(error.to_string()))?;
        let withheld =
            self.withheld.among(&named_places(dockerfile, &text).map_err(|error| failed(error.to_string()))?);
        let without = withheld.remark();
        // An image from before a file was withheld may hold it.
        let digest = blake3::hash(&[dockerfile.as_os_str().as_encoded_bytes(), &text, &withheld.key()].concat());
        let tag = format!("pi-run-code-built:{}", &digest.to_hex()[..16]);
        if let Some(id) = self.image_id(&tag).await? {
            return Ok(id);
        }
        progress(format!("building the image of {shown}{without}"));
        let version = self.client().version().await.map_err(|error| self.failure("describe itself", &error))?;
        let platform = platform_arguments(&version, &String::from_utf8_lossy(&text));
        let file = dockerfile.to_owned();
        let packing = tokio::task::spawn_blocking(move || context(&file, &text, &withheld)).await;
        let context = packing.map_err(std::io::Error::other).flatten().map_err(|error| failed(error.to_string()))?;
        let built = if is_podman(&version) {
            // Its own builder knows what BuildKit does, and Docker's client would start a BuildKit beside it.
            self.build_on_engine(context, &tag, network, HashMap::new(), progress).await
        } else {
            match self.usable_builder(network).await {
                Ok(client) => client.build(&context, &tag, network, progress).await,
                Err(why) => {
                    let lack = format!("Docker's older builder is used, which lacks BuildKit's features: {why}");
                    progress(lack.clone());
                    let built = self.build_on_engine(context, &tag, network, platform, progress).await;
                    built.map_err(|cause| format!("{cause} ({lack})"))
                }
            }
        };
        built.map_err(|cause| failed(cause + &without))?;
        self.image_id(&tag).await?.ok_or_else(|| failed("the engine gave no reason".into()))
    }

    async fn usable_builder(&self, network: Option<&str>) -> std::result::Result<&Client, String> {
        let client = self.builder.as_ref().map_err(String::clone)?;
        client.check(network).await?;
        Ok(client)
    }

    async fn build_on_engine(
        &self,
        context: Vec<u8>,
        tag: &str,
        network: Option<&str>,
        arguments: HashMap<String, String>,
        progress: Progress<'_>,
    ) -> std::result::Result<(), String> {
        let options = BuildImageOptions {
            dockerfile: NAME_IN_CONTEXT.into(),
            t: Some(tag.into()),
            networkmode: network.map(str::to_owned),
            buildargs: Some(arguments),
            rm: true,
            forcerm: true,
            ..BuildImageOptions::default()
        };
        let mut building = self.client().build_image(options, None, Some(bollard::body_full(context.into())));
        while let Some(step) = building.try_next().await.map_err(|error| cause_of(&error))? {
            let lines = step.stream.iter().flat_map(|text| text.lines()).map(str::trim).filter(|line| !line.is_empty());
            lines.for_each(|line| progress(line.to_owned()));
        }
        Ok(())
    }
}

/// Gives those of BuildKit's own arguments that the Dockerfile mentions. The older builder would leave them empty.
fn platform_arguments(version: &SystemVersion, dockerfile: &str) -> HashMap<String, String> {
    let (Some(os), Some(arch)) = (&version.os, &version.arch) else { return HashMap::new() };
    let values = [("PLATFORM", format!("{os}/{arch}")), ("OS", os.clone()), ("ARCH", arch.clone())];
    let named = values
        .iter()
        .flat_map(|(name, value)| ["BUILD", "TARGET"].map(|side| (format!("{side}{name}"), value.clone())));
    named.filter(|(name, _)| dockerfile.contains(name)).collect()
}

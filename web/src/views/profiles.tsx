// The list of profiles, and the editor of one.

import type { ComponentChildren } from "preact";
import { ask, Button, confirm, perform } from "../actions";
import { address, go } from "../address";
import { call, get, type Schemas } from "../api";
import { Badge, Card, Heading, Link, Notice, type Scene, type Shown, Table } from "../parts";

type Profile = Schemas["Profile"];

async function add(name: string, text: string): Promise<string> {
  const made = await call("post", "/profiles", {}, { name, text });
  go(address(`/profiles/${encodeURIComponent(made.name)}`));
  return `The profile ${made.name} is saved.`;
}

async function create(types: Schemas["ProfileType"][]): Promise<string | undefined> {
  const offered = types.filter((it) => !["JobManager", "Allocation"].includes(it.name));
  const body = (
    <>
      <label>
        Name <input name="name" required />
      </label>
      <label>
        Type
        <select name="type">
          {offered.map((it) => (
            <option>{it.name}</option>
          ))}
        </select>
      </label>
      <p class="muted">
        A job manager's profile comes from its admin's ticket: <code>parhive join -</code>
      </p>
    </>
  );
  const answer = await ask({ title: "New profile", body, verb: "Create" });
  return answer ? add(String(answer.get("name")), `version = 1\nType = "${answer.get("type")}"\n`) : undefined;
}

async function importFile(): Promise<string | undefined> {
  const body = (
    <>
      <label>
        File <input type="file" name="file" accept=".toml" required />
      </label>
      <label>
        Name <input name="name" placeholder="as the file" />
      </label>
    </>
  );
  const answer = await ask({ title: "Import a profile", body, verb: "Import" });
  const file = answer?.get("file");
  if (!(file instanceof File)) return;
  return add(String(answer?.get("name") || file.name.replace(/\.toml$/i, "")), await file.text());
}

async function exportFile(profile: string): Promise<void> {
  const { text, warnings } = await get("/profiles/{profile}/export", { profile });
  const href = URL.createObjectURL(new Blob([text], { type: "application/toml" }));
  Object.assign(document.createElement("a"), { href, download: `${profile}.toml` }).click();
  URL.revokeObjectURL(href);
  if (warnings.length > 0)
    await ask({ title: "Exported in part", body: warnings.map((it) => <Notice tone="warn" text={it} />) });
}

async function validate(cluster: string): Promise<void> {
  await call("post", "/tests", { cluster });
  go(address("/tests", { cluster }));
}

async function remove(profile: string, shown: string): Promise<string | undefined> {
  if (
    !(await confirm(`Delete ${profile}?`, "Its file is removed. Its jobs stay where they are.", "Delete the profile"))
  )
    return;
  await call("delete", "/profiles/{profile}", { profile });
  go(address("/profiles", profile === shown ? { cluster: "local" } : {}));
  return `The profile ${profile} is deleted.`;
}

function Controls({
  profile: { name, error, is_default, is_own },
  scene,
}: {
  profile: Profile;
  scene: Scene;
}): ComponentChildren {
  const makeDefault = (): Promise<unknown> => call("post", "/profiles/{profile}/default", { profile: name });
  return (
    <>
      {!error && [
        !is_default && <Button label="Make default" about={name} action={makeDefault} />,
        <Button label="Validate" about={name} action={() => validate(name)} />,
        <Button label="Export" about={name} action={() => exportFile(name)} />,
      ]}
      {is_own && <Button label="Delete" about={name} kind="risky" action={() => remove(name, scene.session.cluster)} />}
    </>
  );
}

function origin({ is_own, file }: Profile): string {
  if (file === null) return "Built in";
  return is_own ? "Yours" : "The site's";
}

export async function profilesView(scene: Scene): Promise<Shown> {
  const { items, types } = await get("/profiles");
  const body = (
    <>
      <Heading title="Profiles" note="The clusters that you know. Only you see these.">
        <Button label="Import" action={importFile} />
        <Button label="New profile" kind="primary" action={() => create(types)} />
      </Heading>
      <section class="card" aria-label="Profiles">
        <Table
          rows={items}
          id={(it) => it.name}
          empty="There is no profile."
          columns={[
            [
              "Profile",
              (it) => [
                <Link to={["profiles", it.name]}>{it.name}</Link>,
                " ",
                it.is_default && <Badge state="default" />,
              ],
              "main",
            ],
            ["Type", (it) => it.type ?? <Badge state="damaged" />],
            ["Origin", origin],
            ["Actions", (it) => <Controls profile={it} scene={scene} />, "tools"],
          ]}
        />
      </section>
    </>
  );
  return { title: "Profiles", body };
}

export async function profileView(scene: Scene): Promise<Shown> {
  const [profile, { types }] = await Promise.all([
    get("/profiles/{profile}", { profile: scene.parts[0] }),
    get("/profiles"),
  ]);
  const { name, file } = profile;
  const save = (event: Event): void => {
    event.preventDefault();
    const text = new FormData(event.target as HTMLFormElement).get("text");
    perform(() =>
      call("put", "/profiles/{profile}", { profile: name }, { text }).then(() => `The profile ${name} is saved.`),
    );
  };
  const keys = types.find((it) => it.name === profile.type)?.keys ?? [];
  const body = (
    <>
      <Heading
        trail={<Link to={["profiles"]}>Profiles</Link>}
        title={name}
        state={profile.is_default ? "default" : undefined}
        note={profile.is_own ? file : `${origin(profile)}. Saving makes a copy of your own.`}
      >
        <Controls profile={profile} scene={scene} />
      </Heading>
      {profile.error && <Notice tone="bad" text={profile.error} />}
      <Card title="Settings" tools={<span class="muted">TOML, checked as you save</span>}>
        <form class="editor" onSubmit={save}>
          <textarea
            name="text"
            aria-label="The profile's text"
            rows={14}
            spellcheck={false}
            defaultValue={profile.text}
          />
          <p class="keys">
            {keys.length > 0 && <span class="muted">Keys of this type:</span>}
            {keys.map((key) => (
              <code>{key}</code>
            ))}
          </p>
          <button type="submit" class="primary">
            Save
          </button>
        </form>
      </Card>
    </>
  );
  return { title: name, body };
}

"""Listing, naming and pruning sessions."""


def listings(stage):
    world, step = stage.world, stage.json
    world.agent()  # An alias comes from the pane's id, and the first pane's is always the same.
    # Two sessions that start within one second have no fixed order, so this comes first.
    stage.text("list --bare", "list --bare")
    project = stage.write("shop/.git/HEAD", "").parent.parent
    world.ok("new", "--name", "api", "--cwd", str(project), "--tag", "team=web", "--", "dash")
    world.attach("agent")
    inside = stage.inside("api")
    step("list", "list --cwd -n 5")
    stage.text("alias as text", "alias tmux:agent")
    step("alias", f"alias {inside['TMUX_PANE']}")
    step("who", "who")
    step("who with filters", f"who -n 3 --recent 2h --project shop --cwd {project} --tag team=web")
    step("active", "active")
    step("live", "live")
    step("live with filters", "live --here --all --detached --recent 5", cwd=project)
    step("find", "find manual -n 50 -C 1")
    step("peek", "peek -n 3 --filter manual")
    step("prime outside", "prime")
    step("prime inside", "prime", env=inside)
    step("whoami outside", "whoami")
    step("whoami inside", "whoami", env=inside)
    step("self-target", "type api true", env=inside)
    step("attached", "prune-sessions agent")
    step("rename", "rename api my-api")
    step("rename to a taken name", "rename agent my-api")
    step("not-found", "read nowhere")
    world.tmux("split-window", "-t", "=api:", "dash")
    step("ambiguous", "read api")


def pruning(stage):
    world, step = stage.world, stage.json
    for name in ("one", "two", "three"):
        world.shell(name)
        world.tmux("set-option", "-t", f"={name}:", "@surrogate", "1")
    world.make_quiet("one", hours=25)
    world.make_quiet("two", hours=23)
    step("stale", "stale")
    step("sweep previews", "sweep --older-than 12 --filter '^two$' --limit 1")
    step("sweep --yes", "sweep --yes")
    step("prune-sessions --dry-run", "prune-sessions --dry-run two")
    step("prune-sessions", "prune-sessions two")
    step("cull", "cull --stale --older-than 0 -y")

"""The links and notices of `serve`. The page's own routes are no part of the promise."""

from contextlib import closing

from support.receiver import Receiver, configure
from support.served import Served


def links(stage):
    world = stage.world
    stage.json("serve needs a person", "serve --port 0")
    served = Served(world).sign_in()
    stage.as_person("serve --link", f"serve --link --port {served.port}")
    stage.as_person("serve --revoke", "serve --revoke")
    with closing(Receiver()) as receiver:
        configure(world, urls=[receiver.url()])
        stage.as_person("serve --test-notify", "serve --test-notify")

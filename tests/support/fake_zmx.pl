# A stand-in for zmx: its command line, over real ptys and one daemon per session.
#
# FAKE_ZMX_VERSION picks the release to imitate: 0.4.1, 0.6.0, 0.7.0 or main.
# A daemon stays at the release that started it, as it does after a real upgrade.
# Its messages have zmx's framing and tags (see fake_zmx_link.py).
#
# The suite runs this about ten thousand times, and Perl starts five times as fast as Python.
# It loads no module, since each would cost as much again.

my $version = $ENV{FAKE_ZMX_VERSION};
my $old = $version eq "0.4.1";
my $new = $version eq "0.7.0" || $version eq "main";  # These have labels and their own `send`.
# zmx sends a session's output to every client. If that comes first, `get` gives up, and so does
# every probe of 0.4.1.
my $output_first = exists $ENV{FAKE_ZMX_OUTPUT_FIRST};
my $linux = $^O eq "linux";
my $folder = $ENV{ZMX_DIR} // (
    exists $ENV{XDG_RUNTIME_DIR} ? "$ENV{XDG_RUNTIME_DIR}/zmx" : ($ENV{TMPDIR} // "/tmp") . "/zmx-$<"
);
my ($AF_UNIX, $SOCK_STREAM, $ECONNREFUSED) = (1, 1, $linux ? 111 : 61);
my %tags = (keys => 0, detach => 4, kill => 5, info => 6, history => 8, labels => 14, send => 18);
my $error;  # This names why the last `dial`, `ask` or `probe` gave nothing.

sub fail {
    print STDERR "$_\n" for @_;
    exit 1;
}

sub give_up {
    ($error) = @_;
    return undef;
}

sub make_folder {
    my ($path) = @_;
    return if $path eq "" || -d $path;
    make_folder($path =~ s{/*[^/]*/*\z}{}r);
    mkdir $path;
}

sub sessions {
    opendir my $entries, $folder or fail("error: $!");
    return sort grep { -S "$folder/$_" } readdir $entries;
}

sub locate {
    my $name = $ENV{ZMX_SESSION_PREFIX} . $_[0];
    fail() if $name =~ m{\A\.{0,2}\z|/};
    fail("error: session name is too long") if length "$folder/$name" > ($linux ? 107 : 103);
    return $name;
}

# Connects, and clears away the socket of a daemon that has died.
sub dial {
    my $path = "$folder/$_[0]";
    socket my $link, $AF_UNIX, $SOCK_STREAM, 0 or fail("error: $!");
    my $family = $linux ? pack("S", $AF_UNIX) : pack("CC", 0, $AF_UNIX);
    return $link if connect $link, "$family$path\0";
    return give_up("Unexpected") if $! != $ECONNREFUSED;
    unlink $path;
    return give_up("ConnectionRefused");
}

sub post {
    my ($link, $kind, $value) = @_;
    local $SIG{PIPE} = "IGNORE";
    my $rest = pack "C V x3 a*", $tags{$kind}, length $value, $value;
    substr($rest, 0, syswrite($link, $rest) // return 0) = "" while length $rest;
    return 1;
}

sub ask {
    my ($link, $timeout, @message) = @_;
    post($link, @message) or return give_up("Unexpected");
    my $answer = "";
    while (1) {
        my ($tag, $length) = unpack "C V", $answer;
        if (length $answer >= 8 + $length) {
            return substr $answer, 8, $length if $tag == $tags{$message[0]};
            substr($answer, 0, 8 + $length) = "";  # This is the session's output.
            next;
        }
        vec(my $readable, fileno $link, 1) = 1;
        select($readable, undef, undef, $timeout) or return give_up("Timeout");
        sysread($link, $answer, 65536, length $answer) or return give_up("Unexpected");
    }
}

# Gives a live link and the session's details, or nothing.
sub probe {
    my ($name) = @_;
    if ($old && $output_first) {
        unlink "$folder/$name";
        return give_up("Unexpected");
    }
    my $link = dial($name) or return;
    my $details = ask($link, 1, "info");
    return ($link, $details) if defined $details;
    unlink "$folder/$name" if $old && $error eq "Timeout";
    return;
}

sub reach { $old ? (probe(@_))[0] : dial(@_) }

sub show_version {
    print "zmx\t\t", $new ? "0.7.0" : $version, "\nghostty_vt\tstand-in\n";
    print "socket_dir\t$folder\nlog_dir\t\t$folder/logs\n";
}

sub list_sessions {
    my $current = $ENV{ZMX_SESSION};
    my @names = sessions() or print { $old ? *STDOUT : *STDERR } "no sessions found in $folder\n";
    for my $name (@names) {
        my ($link, $details) = probe($name);
        if (!$link) {
            my $status = $error eq "ConnectionRefused" ? "cleaning up" : "unreachable";
            $details = $old ? "status=$error\t(cleaning up)" : "err=$error\tstatus=$status";
        }
        my $margin = $name eq $current ? "→ " : $old && !defined $current ? "" : "  ";
        print $margin, $old ? "session_name" : "name", "=$name\t$details\n";
    }
}

sub history {
    my @names = grep { $_ ne "--vt" } @_;
    my $name = locate($names[0] // $ENV{ZMX_SESSION});
    if (!-S "$folder/$name") {
        $old ? return : fail(qq(error: session "$name" does not exist));
    }
    my $link = reach($name) or return;
    print ask($link, 5, "history", @names < @_ ? "\1" : "\0");
}

sub send_text {
    my $name = locate(shift);
    my $data = @_ || -t STDIN ? "@_" : join("", <STDIN>) =~ s/\n\z//r;
    fail() if $data eq "";
    my ($link) = probe($name);
    if ($link) {
        post($link, $new ? "send" : "keys", $data) or fail("error: $!");
    } elsif ($error eq "ConnectionRefused") {
        print "cleaned up stale session $name\n";
    } else {
        print "session $name is unresponsive ($error)\ndaemon may be busy: try again\n";
    }
}

sub get_labels {
    my $name = locate(shift);
    my $link = !$output_first && dial($name);
    my $labels = $link ? ask($link, 1, "labels") : undef;
    return print $labels if defined $labels;
    my $silent = $error eq "Timeout";
    my $why = $silent ? "does not support labels (daemon too old?)" : "not found or unresponsive";
    fail(qq(error: session "$name" $why));
}

sub detach_all {
    my $link = dial(locate($ENV{ZMX_SESSION})) or fail("error: no session");
    post($link, "detach");
}

sub kill_sessions {
    my @wanted = map { locate($_) } $old || !@_ ? $_[0] : @_;
    for my $name (sessions()) {
        grep { $name eq $_ || !$old && /\A(.*)\*\z/s && index($name, $1) == 0 } @wanted or next;
        my $link = reach($name);
        if ($link) {
            $old ? post($link, "kill") : ask($link, undef, "kill");  # The answer is a hang-up.
        }
        print $link ? "killed" : "cleaned up stale", " session $name\n";
    }
}

# Hands over to Python, as a process named zmx whose argv is exactly `zmx attach NAME ...`.
# Python takes `attach` for a script, so it starts in a folder that has a script of that name.
sub attach {
    my $name = locate($_[0]);
    if (exists $ENV{ZMX_SESSION} && ($old || $ENV{ZMX_SESSION} ne "")) {
        # Later releases move the caller's terminal to NAME, which no test should ask for.
        fail("error: CannotAttachToSessionInSession");
    }
    unlink "$folder/$name" if $old && $output_first;
    my $support = __FILE__ =~ s{/[^/]*\z}{}r;
    my $here = readlink("/proc/self/cwd") // `/bin/pwd -P` =~ s/\n\z//r;
    my @caller = ($here, "$folder/$name", map { "$_=$ENV{$_}" } keys %ENV);
    $ENV{FAKE_ZMX_CALLER} = unpack "H*", join "\0", @caller;
    @ENV{"PYTHONHOME", "PYTHONPATH"} = @ENV{"FAKE_ZMX_PYTHONHOME", "FAKE_ZMX_PYTHONPATH"};
    chdir "$folder/logs" or fail("error: $!");
    symlink $ENV{FAKE_ZMX_PYTHON}, "zmx";
    symlink "$support/fake_zmx_attach.py", "attach";
    exec { "./zmx" } "zmx", "attach", @_ or fail("error: $!");
}

my %commands = (
    attach => \&attach,
    detach => \&detach_all,
    history => \&history,
    kill => \&kill_sessions,
    list => \&list_sessions,
    version => \&show_version,
    $old ? () : (send => \&send_text),
    $new ? (get => \&get_labels) : (),
);
my $command = shift // "list";
my @flags = $command eq "history" || $command eq "kill" ? @ARGV : $ARGV[0];
make_folder("$folder/logs");
if ($commands{$command} && ($old || !grep { $_ eq "-h" || $_ eq "--help" } @flags)) {
    $commands{$command}->(@ARGV);
} else {
    print "Usage: zmx attach|detach|history|kill|list|version", $old ? "" : "|send", $new ? "|get" : "", "\n";
}

// Who runs the command and owns the outputs, and what other users cannot make root do.
#include <gmock/gmock.h>

#include "tests/integration/support/recording.h"

namespace everflame::test {
namespace {

class Users : public ScratchTest {
 protected:
  // The folder is alice's, and mallory can write in it too.
  void SetUp() override {
    ScratchTest::SetUp();
    Output(R"(echo 'main;work 7' >in.folded && mkdir -m 755 roots && echo precious >roots/file
      cat /etc/passwd - >passwd <<<'alice:x:61001:61001::/home/alice:/bin/dash'
      echo 'mallory:x:61002:61002::/:/bin/sh' >>passwd
      cat /etc/group - >group <<<'team:x:61100:alice'
      chmod 644 passwd group && chown 61001 . && chmod 777 .)");
  }

  // With the two accounts, which the machine itself does not get.
  static std::string AsRoot(const std::string& command) {
    return R"(unshare --mount sh -c 'mount --bind passwd /etc/passwd &&
              mount --bind group /etc/group && exec env "$@"' - )" +
           command;
  }

  // What sudo leaves in the environment.
  static std::string Sudo(const std::string& command) {
    return AsRoot("SUDO_UID=61001 SUDO_GID=61001 SUDO_USER=alice HOME=/root USER=root " + command);
  }

  static void ExpectRefused(const std::string& command, const std::string& cause) {
    const Outcome outcome = Shell(command);
    EXPECT_EQ(outcome.status, 1) << command << "\n" << outcome.err;
    EXPECT_THAT(outcome.err, testing::HasSubstr(cause)) << command;
    EXPECT_EQ(Output("cat roots/file"), "precious\n") << command;
    EXPECT_FALSE(std::filesystem::exists("ran")) << command;
  }
};

TEST_F(Users, UnderSudoTheCommandRunsAsTheInvokingUser) {
  const std::string who = R"sh( -- sh -c 'echo $HOME $USER $LOGNAME $SHELL ${SUDO_UID-none}
      grep -E "^(Uid|Gid|Groups|Cap(Inh|Prm|Eff|Amb))" /proc/self/status | xargs')sh";
  const std::string alice =
      "/home/alice alice alice /bin/dash none\n"
      "Uid: 61001 61001 61001 61001 Gid: 61001 61001 61001 61001 Groups: 61001 61100 "
      "CapInh: 0000000000000000 CapPrm: 0000000000000000 CapEff: 0000000000000000 "
      "CapAmb: 0000000000000000\n";

  EXPECT_EQ(Output(Sudo("setpriv --inh-caps=+bpf --ambient-caps=+bpf everflame record" + who)),
            alice);
  EXPECT_EQ(Output("stat -c '%u:%g %a' profile.pb.gz profile.html | uniq"), "61001:61001 600\n");
  EXPECT_THAT(Output(AsRoot("everflame top --once --user alice" + who)),
              testing::StartsWith(alice));
}

TEST_F(Users, RootCanBeAskedFor) {
  EXPECT_EQ(
      Output(Sudo("everflame record --user root -o roots/out.html -- sh -c 'id -u; echo $HOME'")),
      "0\n/root\n");
  EXPECT_EQ(Output("stat -c '%u %a' roots/out.html"), "0 600\n");
}

TEST_F(Users, WhoCannotBeHadAreRefused) {
  EXPECT_EQ(Shell(AsRoot("everflame record --user alcie -- touch ran")).status, 2);
  EXPECT_EQ(Shell("SUDO_UID=4294967295 everflame record -- touch ran").status, 2);
  ExpectRefused(Sudo("setpriv --bounding-set=-setuid everflame record -- touch ran"),
                "--user root");
  ExpectRefused(Sudo("everflame record -- only-on-alices-path"), R"(env PATH="$PATH")");
}

TEST_F(Users, OwnTheOutputsOfEveryCommandAndNoModeIsWidened) {
  Output(
      "touch wide.html narrow.html && chmod 666 wide.html && chmod 200 narrow.html && "
      "chown 61001 narrow.html");

  Output("umask 0; " + Sudo("everflame convert in.folded -o new.html -o wide.html -o narrow.html"));
  Output(Sudo("everflame diff in.folded in.folded -o diff.html"));
  const Job agent(Sudo(kInNewPidNamespace + "everflame agent --listen 127.0.0.1:0 --window 200ms " +
                       "--report-every 200ms --report-file report.txt"));
  ASSERT_TRUE(Eventually([] { return std::filesystem::exists("report.txt"); }));

  EXPECT_EQ(Output("stat -c '%u %a' new.html wide.html narrow.html diff.html report.txt | xargs"),
            "61001 600 61001 600 61001 200 61001 600 61001 600\n");
}

TEST_F(Users, CannotWriteThroughSudoWhatTheyCannotWriteThemselves) {
  Output("ln -s roots/file own.html && chown -h 61001 own.html && ln roots/file hard.html");

  for (const std::string path : {"roots/new.html", "own.html", "hard.html"}) {
    ExpectRefused(Sudo("everflame record -o " + path + " -- touch ran"), path + " as alice");
  }
  ExpectRefused(Sudo(kInNewPidNamespace + "timeout 20 everflame agent --listen 127.0.0.1:0 " +
                     "--report-file roots/file"),
                "roots/file as alice");
}

TEST_F(Users, CannotRedirectTheOutputsOfOthers) {
  Output(R"(ln roots/file roots/out.html && mkfifo -m 666 pipe.html && ln -s roots folder
    ln -s roots/file profile.html && ln -s roots/absent dangling.html && ln -s profile.html own.html
    chown -h 61002 pipe.html folder profile.html dangling.html)");

  ExpectRefused(AsRoot("everflame record -- touch ran"), "link that belongs to mallory");
  for (const auto& as : {AsRoot, Sudo}) {
    for (const std::string path :
         {"profile.html", "dangling.html", "own.html", "folder/out.html", "pipe.html"}) {
      ExpectRefused(as("timeout 20 everflame convert in.folded -o " + path), "belongs to mallory");
    }
  }
  EXPECT_EQ(Output("ls roots | xargs && cat roots/out.html"), "file out.html\nprecious\n");
}

TEST_F(Users, CannotRedirectThemDuringARecordingEither) {
  const std::string plant = "-- sh -c 'ln -s roots/file out.html && chown -h 61002 out.html'";

  ExpectRefused("TMPDIR=. everflame record -o out.html " + plant, "the recording is safe in");

  Output("everflame report everflame-*/profile.pb.gz");
}

TEST_F(Users, CanWriteThroughTheirOwnLinksPipesAndStreams) {
  Output(R"(mkdir a m && ln -s a/real link.folded && ln -s m mallorys && mkfifo pipe.folded
    ln -s /dev/stderr stderr.folded && chmod 777 m && chown -h 61002 m mallorys
    chown -h 61001 a link.folded pipe.folded stderr.folded)");
  Job reader("timeout 20 cat pipe.folded");

  const Outcome outcome =
      Shell("echo first; " + Sudo("everflame convert in.folded -o link.folded -o pipe.folded -o - "
                                  "-o /dev/stdout -o stderr.folded -o mallorys/out.folded"));

  const std::string line = "main;work 7\n";
  EXPECT_EQ(outcome.out, "first\n" + line + line);
  EXPECT_EQ(outcome.err, line);
  EXPECT_EQ(reader.Finish().out, line);
  EXPECT_EQ(Output("readlink link.folded && cat a/real m/out.folded"), "a/real\n" + line + line);
}

TEST_F(Users, KeepTheOldFileWhenAWriteFails) {
  Output("ln -s roots/file link.html");

  ExpectRefused("ulimit -f 8; everflame convert in.folded -o link.html", "File too large");
  EXPECT_EQ(Output("ls -A roots"), "file\n");
  ExpectRefused(R"(mkdir full; unshare --mount sh -c 'mount -t tmpfs -o size=4k none full
      echo >full/filler; everflame record -o full/out.html -- touch ran')",
                "No space left");
}

}  // namespace
}  // namespace everflame::test

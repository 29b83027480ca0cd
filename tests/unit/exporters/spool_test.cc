#include "exporters/push/spool.h"

#include <filesystem>
#include <fstream>

#include "exporters/push/pod_traces.h"
#include "tests/unit/exporters/pushed_profiles.h"
#include "tests/unit/profile/test_profiles.h"

namespace everflame::spool_test {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::IsEmpty;
using Bodies = std::vector<std::string>;

class SpoolTest : public testing::Test {
 protected:
  // One run of the agent. Its end does nothing, as after kill -9.
  struct Life {
    Life(const Protocol& protocol, const fs::path& directory, size_t max_bytes = 1 << 20)
        : outbox(protocol, max_bytes), spool(directory) {
      spool.Restore(protocol, outbox, 0);
      Mirror();
    }
    void Mirror(const Payload* leaving = nullptr) {
      EXPECT_EQ(spool.Mirror(outbox, leaving, 0), absl::OkStatus());
    }
    void Add(const std::string& service, int64_t now_ns = 0) {
      outbox.Add(MakeProfile({{"main", {10, 0}, {{"service_name", service}}}}), now_ns);
      Mirror();
    }
    Bodies Waiting() const {
      Bodies bodies;
      outbox.ForEach([&](const Outbox::Entry& entry) { bodies.push_back(entry.payload->Body()); });
      return bodies;
    }

    Outbox outbox;
    Spool spool;
  };

  ~SpoolTest() override { fs::remove_all(parent_); }

  // Leaves three requests on disk.
  Bodies LeaveThree() {
    Life life(protocol_, directory_);
    for (const int i : {1, 2, 3}) life.Add(fmt::format("service{}", i), i * kSecond);
    return life.Waiting();
  }
  std::ptrdiff_t Files() const { return std::distance(fs::directory_iterator(directory_), {}); }

  const fs::path parent_ = fs::path(testing::TempDir()) / fmt::format("spool-{}", getpid());
  const fs::path directory_ = parent_ / "store";
  const Protocol protocol_ = PyroscopeProtocol({});
};

TEST_F(SpoolTest, GivesEveryKindOfRequestBackAsItWas) {
  const auto starts = std::make_shared<PodStartQueue>();
  starts->Push({.uid = "u"});
  for (const Protocol& protocol :
       {PyroscopeProtocol({{"a", "b"}}), ParcaProtocol({}), OtlpProtocol({}),
        RemoteWriteProtocol({}, [] { return "a 1\n"; }), PodTracesProtocol({}, starts)}) {
    Life first(protocol, parent_ / protocol.name);
    first.Add("a");
    ASSERT_EQ(first.outbox.size(), 1) << protocol.name;
    const Life second(protocol, parent_ / protocol.name);
    EXPECT_EQ(second.Waiting(), first.Waiting()) << protocol.name;
  }
}

TEST_F(SpoolTest, KeepsTheOrderOverSeveralRunsAndIsPrivate) {
  Bodies bodies = LeaveThree();
  Life second(protocol_, directory_);
  second.Add("fourth", 9 * kSecond);
  bodies.push_back(second.Waiting().back());

  EXPECT_EQ(Life(protocol_, directory_).Waiting(), bodies);
  EXPECT_EQ(fs::status(parent_).permissions(), fs::perms::owner_all);
}

TEST_F(SpoolTest, NeverRepeatsARequestThatWasUnderWayButCountsIt) {
  const Bodies bodies = LeaveThree();
  Life killed(protocol_, directory_);
  killed.Mirror(killed.outbox.Due(0));

  const Life next(protocol_, directory_);
  EXPECT_THAT(next.Waiting(), ElementsAre(bodies[1], bodies[2]));
  EXPECT_EQ(next.spool.counts().unconfirmed, 1);
  EXPECT_EQ(Life(protocol_, directory_).spool.counts().unconfirmed, 0);
}

TEST_F(SpoolTest, TakesBackARequestThatFailedAndEndsEmpty) {
  const Bodies bodies = LeaveThree();
  Life life(protocol_, directory_);
  life.Mirror(life.outbox.Due(0));
  life.outbox.Report({.result = Delivery::kUnavailable}, 0);
  life.Mirror();

  Life next(protocol_, directory_);
  EXPECT_EQ(next.Waiting(), bodies);
  EXPECT_EQ(next.spool.counts().unconfirmed, 0);
  for (int64_t now_ns = 0; next.outbox.Due(now_ns) != nullptr; now_ns += kSecond) {
    next.outbox.Report({}, now_ns);
  }
  next.Mirror();
  EXPECT_EQ(Files(), 0);
}

TEST_F(SpoolTest, CountsAndDeletesWhatIsDamagedAndKeepsTheRest) {
  const Bodies bodies = LeaveThree();
  fs::resize_file(directory_ / "000000000001.request", 30);
  std::fstream(directory_ / "000000000003.request").seekp(40) << "flip";
  fs::copy(directory_ / "000000000002.request", directory_ / "2.request");
  std::ofstream(directory_ / "000000000004.request.tmp") << "half";
  fs::create_symlink("/dev/zero", directory_ / "000000000005.request");
  ASSERT_EQ(mkfifo((directory_ / "000000000006.request").c_str(), 0600), 0);

  const Life life(protocol_, directory_);
  EXPECT_THAT(life.Waiting(), ElementsAre(bodies[1]));
  EXPECT_EQ(life.spool.counts().damaged, 5);
  EXPECT_EQ(Files(), 2) << "2.request is not ours";
}

TEST_F(SpoolTest, KeepsToASmallerBoundAndToTheAge) {
  const Bodies bodies = LeaveThree();
  Life life(protocol_, directory_, /*max_bytes=*/1);
  EXPECT_THAT(life.Waiting(), ElementsAre(bodies[2]));
  EXPECT_EQ(life.outbox.counts().dropped, 2);
  EXPECT_EQ(Files(), 1);

  life.Add("old", -protocol_.max_age_ns);
  Life next(protocol_, directory_);
  EXPECT_EQ(next.outbox.Due(0), nullptr);
  EXPECT_EQ(next.outbox.counts().expired, 1);
}

TEST_F(SpoolTest, CountsAFailingDiskAndCatchesUp) {
  std::ofstream(parent_) << "in the way";
  Life life(protocol_, directory_);
  life.outbox.Add(MakeProfile({{"main", {10, 0}}}), 0);
  EXPECT_FALSE(life.spool.Mirror(life.outbox, nullptr, 0).ok());
  EXPECT_EQ(life.spool.counts().write_errors, 1);

  fs::remove(parent_);
  life.Mirror();
  EXPECT_EQ(Life(protocol_, directory_).outbox.size(), 1);
}

TEST_F(SpoolTest, OfAnotherStoreOrTenantIsDeleted) {
  const auto fingerprint = [&](const StoreOptions& options) {
    return StoreClient::Create(options, protocol_).value()->Fingerprint();
  };
  EXPECT_EQ(fingerprint({.url = "http://u:old@h"}), fingerprint({.url = "http://u:new@h/"}));
  EXPECT_NE(fingerprint({.url = "http://u:p@h"}), fingerprint({.url = "http://v:p@h"}));
  EXPECT_NE(fingerprint({.url = "http://h"}), fingerprint({.url = "http://h", .tenant = "t"}));

  LeaveThree();
  std::ofstream(directory_ / "notes.txt") << "not ours";
  EXPECT_EQ(Spool::RemoveOthers(parent_, {"other"}), 0) << "the store may come back in time";
  for (const fs::directory_entry& file : fs::directory_iterator(directory_)) {
    fs::last_write_time(file, file.last_write_time() - std::chrono::minutes(61));
  }
  EXPECT_EQ(Spool::RemoveOthers(parent_, {"store"}), 0);
  EXPECT_EQ(Spool::RemoveOthers(parent_, {"other"}), 3);
  EXPECT_EQ(Files(), 1);
  EXPECT_THAT(Life(protocol_, directory_).Waiting(), IsEmpty());
}

}  // namespace
}  // namespace everflame::spool_test

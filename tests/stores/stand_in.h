#pragma once

#include <gmock/gmock.h>

#include <fstream>
#include <sstream>

#include "tests/integration/support/recording.h"

namespace everflame::test {

inline const Names kProfileStores = {"otlp", "parca", "pyroscope"};

// Runs stand_in.py, and reads what it was sent.
class StandIn {
 public:
  struct Stored {
    std::string labels;  // The series', then ';' and the sample's.
    std::string leaf;    // For a metric, "live" or "stale".
    int64_t start_ns = 0;
    int64_t duration_ns = 0;
    double value = 0;
  };
  struct Response {
    std::string text;
    std::string ids;
  };

  explicit StandIn(const std::string& arguments)
      : job_("/usr/bin/python3 -B " EVERFLAME_STAND_IN " " + arguments),
        url_(job_.Await(R"(listening on (\S+)\n)")) {}

  const std::string& url() const { return url_; }
  void Signal(int signal) const { job_.SignalGroup(signal); }

  // Those whose labels match a regular expression.
  std::vector<Stored> StoredBy(const std::string& store, const std::string& labels = ".") const {
    const testing::Matcher<std::string> matcher = testing::ContainsRegex(labels);
    std::vector<Stored> all;
    for (const auto& row : Rows("stored.tsv", store)) {
      if (!matcher.Matches(row[0])) continue;
      all.push_back({row[0], row[1], std::stoll(row[2]), std::stoll(row[3]), std::stod(row[4])});
    }
    return all;
  }

  double Total(const std::string& store, const std::string& labels) const {
    double total = 0;
    for (const Stored& stored : StoredBy(store, labels)) total += stored.value;
    return total;
  }

  std::vector<Response> Responses(const std::string& store) const {
    std::vector<Response> all;
    for (const auto& row : Rows("responses.tsv", store)) all.push_back({row[0], row[1]});
    return all;
  }

  Names DistinctResponses(const std::string& store) const {
    Names all;
    for (const Response& response : Responses(store)) all.insert(response.text);
    return all;
  }

  static void ExpectThatPprofOpensEverything() {
    Output("for file in *.pb.gz; do pprof -symbolize=none -top $file >/dev/null || exit; done");
  }

 private:
  static std::vector<std::vector<std::string>> Rows(const char* path, const std::string& store) {
    std::vector<std::vector<std::string>> rows;
    std::ifstream table(path);
    for (std::string line; std::getline(table, line) && !table.eof();) {
      if (!line.starts_with(store + "\t")) continue;
      std::istringstream cells(line.substr(store.size() + 1) + "\t");
      rows.emplace_back();
      for (std::string cell; std::getline(cells, cell, '\t');) rows.back().push_back(cell);
    }
    return rows;
  }

  Job job_;
  std::string url_;
};

}  // namespace everflame::test

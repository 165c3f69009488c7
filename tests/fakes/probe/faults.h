// FAKE_FAULT="function:action" makes one function hang, abort, segfault or return a code.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <cstring>

#include <signal.h>
#include <unistd.h>

inline const char* Setting(const char* name, const char* otherwise) {
  const char* value = std::getenv(name);
  return value ? value : otherwise;
}

inline int Fault(const char* function) {
  std::printf("[vendor noise] %s {\n", function);
  std::fflush(stdout);
  const char* fault = Setting("FAKE_FAULT", "");
  const size_t length = std::strlen(function);
  if (std::strncmp(fault, function, length) != 0 || fault[length] != ':') return 0;
  const char* action = fault + length + 1;
  if (std::strcmp(action, "abort") == 0) std::abort();
  if (std::strcmp(action, "segfault") == 0) raise(SIGSEGV);
  if (std::strcmp(action, "hang") == 0) {
    signal(SIGTERM, SIG_IGN);
    for (;;) pause();
  }
  return std::atoi(action);
}

// A real library might tolerate a broken rule; the fake must not.
#define REQUIRE(rule)                                 \
  if (!(rule)) {                                      \
    std::fprintf(stderr, "broken rule: %s\n", #rule); \
    std::abort();                                     \
  }

#define ENTER(rule) \
  REQUIRE(rule)     \
  if (const int code = Fault(__func__)) return code

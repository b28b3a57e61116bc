// Collects in memory what C and C++ code prints. Python's streams and the descriptors are not touched,
// so other threads and child processes keep their output.

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <iostream>

#include "RooMsgService.h"
#include "TError.h"

namespace rooflow_capture {

char *bytes = nullptr;
size_t size = 0;
// Never closed, since a library may keep the value that it found in stderr.
FILE *const sink = open_memstream(&bytes, &size);

struct Forwarder : std::streambuf {
   int overflow(int character) override { return character == EOF ? 0 : fputc(character, sink); }
   std::streamsize xsputn(const char *text, std::streamsize count) override
   {
      return fwrite(text, 1, count, sink);
   }
};
Forwarder *const forwarder = new Forwarder;

int depth = 0;
FILE *c_out, *c_err;
std::streambuf *cpp_out, *cpp_err, *cpp_log;
ErrorHandlerFunc_t handler;
int ignore_level;
RooFit::MsgLevel kill_level;

long length()
{
   return ftell(sink);
}

// Returns the place at which this block's text starts. Blocks can be nested.
long begin()
{
   if (depth++ == 0) {
      rewind(sink);
      c_out = stdout;
      c_err = stderr;
      stdout = stderr = sink;
      cpp_out = std::cout.rdbuf(forwarder);
      cpp_err = std::cerr.rdbuf(forwarder);
      cpp_log = std::clog.rdbuf(forwarder);
      handler = SetErrorHandler(DefaultErrorHandler); // PyROOT's would raise Python warnings

      // Errors are read from the text, so they must be printed even where the user has silenced them.
      auto &messages = RooMsgService::instance();
      ignore_level = gErrorIgnoreLevel;
      kill_level = messages.globalKillBelow();
      gErrorIgnoreLevel = std::min(ignore_level, +kWarning);
      messages.setGlobalKillBelow(std::min(kill_level, RooFit::WARNING));
      messages.saveState(); // calculators switch topics off for good
   }
   return length();
}

void end()
{
   if (depth > 0 && --depth == 0) {
      RooMsgService::instance().restoreState();
      RooMsgService::instance().setGlobalKillBelow(kill_level);
      gErrorIgnoreLevel = ignore_level;
      SetErrorHandler(handler);
      std::cout.rdbuf(cpp_out);
      std::cerr.rdbuf(cpp_err);
      std::clog.rdbuf(cpp_log);
      stdout = c_out;
      stderr = c_err;
   }
}

void copy(long start, long count, void *target)
{
   flockfile(sink); // another thread's printf could move the text
   fflush(sink);
   memcpy(target, bytes + start, count);
   funlockfile(sink);
}

} // namespace rooflow_capture

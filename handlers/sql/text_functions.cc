// The functions of text, and hashes.

#include <format>

#include <openssl/evp.h>
#include <unicode/bytestream.h>
#include <unicode/casemap.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "handlers/sql/characters.h"
#include "handlers/sql/functions.h"

namespace tailrace::sql {
namespace {

// A function that makes text cannot take more memory than a row may have.
void CheckTextSize(size_t size) {
  if (size > size_t{256} << 20) throw HandlerError("a text would be longer than 256 MiB");
}

// `write` gets an empty string, and then the Datums.
template <size_t kCount, class Write>
Function Writing(std::string_view arguments, Write write) {
  return Plain<kCount>(arguments, "string", [write, text = std::string()](auto... given) mutable {
    text.clear();
    write(text, given...);
    return Datum(text);
  });
}

// The last argument may be left out for `fallback`.
template <class Value>
Function WithDefault(const Function& function, Value fallback) {
  return {function.arguments, [function, fallback](Expressions& given) {
            if (given.size() + 1 < function.arguments.size()) given.push_back(Literal(fallback));
            return function.make(given);
          }};
}

template <bool kSkipsNulls>
Expression Concat(Expressions& parts) {
  const ColumnType type("string");
  for (Expression& part : parts) part = CastTo(std::move(part), type);
  return {type, [parts = std::move(parts), text = std::string()](Frame frame) mutable {
            text.clear();
            for (const Expression& part : parts) {
              const Datum value = part.evaluate(frame);
              if (value.IsNull() && !kSkipsNulls) return value;
              text += value.Text();
            }
            return Datum(text);
          }};
}

template <bool kIsUpper>
void ChangeCase(std::string& changed, Datum given) {
  const std::string_view text = given.Text();
  if (std::ranges::all_of(text, [](char c) { return (c & 0x80) == 0; })) {
    changed = text;
    constexpr char kFirst = kIsUpper ? 'a' : 'A';
    for (char& c : changed) c = c >= kFirst && c < kFirst + 26 ? static_cast<char>(c ^ ' ') : c;
    return;
  }
  icu::StringByteSink<std::string> sink(&changed);
  UErrorCode error = U_ZERO_ERROR;
  kIsUpper ? icu::CaseMap::utf8ToUpper("", 0, text, sink, nullptr, error)
           : icu::CaseMap::utf8ToLower("", 0, text, sink, nullptr, error);
  if (U_FAILURE(error) != 0)
    throw HandlerError(std::format("ICU failed with {}", u_errorName(error)));
}

template <bool kAtStart, bool kAtEnd>
std::string_view Trimmed(Datum given, Datum characters) {
  std::string_view text = given.Text();
  while (kAtStart && !text.empty()) {
    const size_t size = SizeOfFirst(text, 1);
    if (!characters.Text().contains(text.substr(0, size))) break;
    text.remove_prefix(size);
  }
  while (kAtEnd && !text.empty()) {
    size_t start = text.size() - 1;
    while (start > 0 && !StartsCharacter(text[start])) --start;
    if (!characters.Text().contains(text.substr(start))) break;
    text = text.substr(0, start);
  }
  return text;
}

std::string_view Substring(Datum given, Datum from, Datum count) {
  std::string_view text = given.Text();
  if (count.Int() < 0) throw HandlerError("substr was given a negative length");
  const int64_t first = from.Int() < 0 ? from.Int() + CountCharacters(text) + 1 : from.Int();
  if (first < 1)
    return text.substr(0, SizeOfFirst(text, std::max<int64_t>(count.Int() + first, 1) - 1));
  text.remove_prefix(SizeOfFirst(text, first - 1));
  return text.substr(0, SizeOfFirst(text, count.Int()));
}

// A negative count leaves out so many characters at the other end.
std::string_view Left(Datum text, Datum count) {
  const int64_t kept = count.Int() < 0 ? CountCharacters(text.Text()) + count.Int() : count.Int();
  return text.Text().substr(0, SizeOfFirst(text.Text(), kept));
}

std::string_view Right(Datum text, Datum count) {
  const int64_t length = CountCharacters(text.Text());
  const int64_t cut = count.Int() < 0 ? -std::max(count.Int(), -length) : length - count.Int();
  return text.Text().substr(SizeOfFirst(text.Text(), cut));
}

int64_t Position(Datum text, Datum sought) {
  const size_t at = text.Text().find(sought.Text());
  return at == std::string_view::npos ? 0 : CountCharacters(text.Text().substr(0, at)) + 1;
}

// Most separators are one byte, and so near that a call of memchr costs more than the search.
[[gnu::always_inline]] inline size_t FindPart(std::string_view text, std::string_view part) {
  if (part.size() != 1) return text.find(part);
  if (text.size() < sizeof(uint64_t)) return text.find(part.front());
  constexpr uint64_t kLowBits = 0x0101010101010101;
  const uint64_t word =
      LoadBytes<uint64_t>(text.begin()) ^ (kLowBits * static_cast<uint8_t>(part.front()));
  // The lowest of these bits marks the first byte that is zero.
  const uint64_t zeros = (word - kLowBits) & ~word & (kLowBits << 7);
  return zeros != 0 ? std::countr_zero(zeros) / 8 : text.find(part.front(), sizeof word);
}

void Replace(std::string& result, Datum given, Datum from, Datum to) {
  std::string_view text = given.Text();
  for (size_t at = 0;
       !from.Text().empty() && (at = FindPart(text, from.Text())) != std::string::npos;) {
    result.append(text.substr(0, at)).append(to.Text());
    CheckTextSize(result.size());
    text.remove_prefix(at + from.Text().size());
  }
  result += text;
}

// An empty separator parts the characters. `visit` returns whether to go on.
template <class Visit>
void ForEachPart(std::string_view text, std::string_view separator, Visit visit) {
  while (true) {
    const size_t at = separator.empty() ? SizeOfFirst(text, 1) : FindPart(text, separator);
    if (!visit(text.substr(0, at)) || at >= text.size()) return;
    text.remove_prefix(at + separator.size());
  }
}

int64_t CountParts(std::string_view text, std::string_view separator) {
  int64_t count = 0;
  ForEachPart(text, separator, [&](std::string_view) { return ++count > 0; });
  return count;
}

std::string_view SplitPart(Datum text, Datum separator, Datum number) {
  int64_t left = number.Int();
  if (left < 0) left += CountParts(text.Text(), separator.Text()) + 1;
  if (left < 1) return {};
  std::string_view found;
  ForEachPart(text.Text(), separator.Text(), [&](std::string_view part) {
    if (--left == 0) found = part;
    return left > 0;
  });
  return found;
}

Expression Split(Expressions& arguments) {
  const auto split = [list = std::make_shared<TupleWriter>()](Datum text, Datum separator) {
    list->Reset(CountParts(text.Text(), separator.Text()));
    size_t next = 0;
    ForEachPart(text.Text(), separator.Text(), [&](std::string_view part) {
      list->SetText(next++, part);
      return true;
    });
    return list->View().Encoded();
  };
  return Strict<2>(ColumnType("list<string>"), arguments, split);
}

template <bool kAtStart>
void Pad(std::string& result, Datum given, Datum length, Datum filler) {
  const std::string_view text = given.Text().substr(0, SizeOfFirst(given.Text(), length.Int()));
  const int64_t each = CountCharacters(filler.Text());
  CheckTextSize(std::max<int64_t>(length.Int(), 0));
  if (!kAtStart) result = text;
  for (int64_t left = length.Int() - CountCharacters(text); left > 0 && each > 0; left -= each)
    result += filler.Text().substr(0, SizeOfFirst(filler.Text(), left));
  if (kAtStart) result += text;
}

Function OfBytes(const Function& function) {
  return {"a", [function](Expressions& given) {
            if (given[0].GetKind() != Kind::kBinary)
              given[0] = CastTo(std::move(given[0]), ColumnType("string"));
            return function.make(given);
          }};
}

void AppendHex(std::string& text, std::string_view bytes) {
  for (const char byte : bytes)
    std::format_to(std::back_inserter(text), "{:02x}", static_cast<uint8_t>(byte));
}

Function Digest(const EVP_MD* kind) {
  return OfBytes(Writing<1>("a", [kind](std::string& text, Datum value) {
    std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
    unsigned size = 0;
    if (EVP_Digest(value.Text().begin(), value.Text().size(), digest.data(), &size, kind,
                   nullptr) == 0)
      throw HandlerError("this system's OpenSSL does not offer that hash");
    AppendHex(text, {reinterpret_cast<const char*>(digest.data()), size});
  }));
}

int64_t XxHash(Datum value) {
  return static_cast<int64_t>(XXH64(value.Text().begin(), value.Text().size(), 0));
}

}  // namespace

Functions TextFunctions() {
  const Function substr = WithDefault(Plain<3>("si|i", "string", Substring), INT64_MAX);
  constexpr std::string_view kSpace = " ";
  return {
      {"||", {"aa", Concat<false>}},
      {"concat", {"a+", Concat<true>}},
      {"length", Plain<1>("s", "int64", [](Datum text) { return CountCharacters(text.Text()); })},
      {"lower", Writing<1>("s", ChangeCase<false>)},
      {"upper", Writing<1>("s", ChangeCase<true>)},
      {"trim", WithDefault(Plain<2>("s|s", "string", Trimmed<true, true>), kSpace)},
      {"ltrim", WithDefault(Plain<2>("s|s", "string", Trimmed<true, false>), kSpace)},
      {"rtrim", WithDefault(Plain<2>("s|s", "string", Trimmed<false, true>), kSpace)},
      {"substr", substr},
      {"substring", substr},
      {"left", Plain<2>("si", "string", Left)},
      {"right", Plain<2>("si", "string", Right)},
      {"strpos", Plain<2>("ss", "int64", Position)},
      {"contains",
       Plain<2>("ss", "bool", [](Datum a, Datum b) { return a.Text().contains(b.Text()); })},
      {"starts_with",
       Plain<2>("ss", "bool", [](Datum a, Datum b) { return a.Text().starts_with(b.Text()); })},
      {"ends_with",
       Plain<2>("ss", "bool", [](Datum a, Datum b) { return a.Text().ends_with(b.Text()); })},
      {"replace", Writing<3>("sss", Replace)},
      {"split", {"ss", Split}},
      {"split_part", Plain<3>("ssi", "string", SplitPart)},
      {"lpad", WithDefault(Writing<3>("si|s", Pad<true>), kSpace)},
      {"rpad", WithDefault(Writing<3>("si|s", Pad<false>), kSpace)},
      {"md5", Digest(EVP_md5())},
      {"sha1", Digest(EVP_sha1())},
      {"sha256", Digest(EVP_sha256())},
      {"xxhash64", OfBytes(Plain<1>("a", "int64", XxHash))}};
}

}  // namespace tailrace::sql

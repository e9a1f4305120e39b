#include "connectors/formats/decoder.h"

#include <random>

#include <catch2/catch_test_macros.hpp>

#include "common/row/row_json.h"
#include "connectors/formats/flat_json.h"
#include "support/must.h"

namespace tailrace::test {
namespace {

// Shows a record's fate: its row as JSON, or `!` and the field at fault.
class Fate : private RecordConsumer {
 public:
  explicit Fate(std::string_view columns, RecordFormat format = RecordFormat::kJson,
                const std::function<void(DecodeOptions&)>& adjust = {})
      : schema_(Must(ParseType(fmt::format("struct<{}>", columns))).children) {
    DecodeOptions options{format};
    for (const Field& field : schema_) options.columns.push_back({field, {field.name}});
    if (adjust) adjust(options);
    decoder_ = Must(Decoder::For(options));
  }

  std::string operator()(std::string_view record) {
    const std::string padded = std::string(record) + std::string(Decoder::kPadding, '7');
    Must(decoder_->Deliver({nullptr, 0, std::string_view(padded).substr(0, record.size())}, *this));
    return fate_;
  }

 private:
  Result<bool> OnRow(const Record& /*record*/, TupleView row) override {
    fate_ = RowJsonWriter(schema_).ToString(row);
    return true;
  }
  Result<bool> OnRejected(const Record& /*record*/, const Rejection& rejection) override {
    fate_ = "!" + rejection.field;
    return true;
  }

  Schema schema_;
  std::unique_ptr<Decoder> decoder_;
  std::string fate_;
};

TEST_CASE("JSON numbers are exact or rejected, and unused ones never matter") {
  Fate fate("id:int64,amt:decimal(19,2),n:int32,f:float");
  CHECK(
      fate(
          R"({"extra":100000000000000000000001,"amt":12345678901234567.89,"id":9007199254740993})") ==
      R"({"id":9007199254740993,"amt":12345678901234567.89,"n":null,"f":null})");
  CHECK(fate(R"({"id":"12","amt":"1e2","n":1e3 ,"f":3})") ==
        R"({"id":12,"amt":100.00,"n":1000,"f":3.0})");
  CHECK(fate(R"({"id":9223372036854775808})") == "!id");
  CHECK(fate(R"({"id":1.5})") == "!id");
  CHECK(fate(R"({"id":true})") == "!id");
  CHECK(fate(R"({"id":nul})") == "!id");
  CHECK(fate(R"({"amt":0.001})") == "!amt");
  CHECK(fate(R"({"n":2147483648})") == "!n");
  CHECK(fate(R"({"f":1e39})") == "!f");
}

TEST_CASE("JSON keys match in any order and spelling, and any value reads as text") {
  Fate fate("a:string,b:string");
  CHECK(fate(R"( {"x":{"a":[1,{}]}, "\u0062":"\u00e9\t", "a":12.50} )") ==
        "{\"a\":\"12.50\",\"b\":\"\xC3\xA9\\u0009\"}");
  CHECK(fate(R"({"a":{"k":[1]},"b":false})") == R"({"a":"{\"k\":[1]}","b":"false"})");
  CHECK(fate(R"({"a":"\ud800"})") == "!a");
  CHECK(fate(R"({"a":bare})").starts_with("!"));
}

TEST_CASE("JSON paths, units and required columns") {
  Fate fate("seen:timestamp,by:string", RecordFormat::kJson, [](DecodeOptions& options) {
    options.columns[0].path = {"meta", "seen"};
    options.columns[0].time = EpochUnit::kSeconds;
    options.columns[0].required = true;
    options.columns[1].path = {"meta", "user", "name"};
  });
  CHECK(fate(R"({"meta":{"user":{"name":"n"},"seen":1.5}})") ==
        R"({"seen":"1970-01-01T00:00:01.500Z","by":"n"})");
  CHECK(fate(R"({"meta":null})") == "!seen");
  CHECK(fate(R"({"meta":3})") == "!meta");
}

TEST_CASE("JSON nesting names the field at fault") {
  Fate fate("m:map<int32,list<struct<x:bool>>>");
  const std::string nested = R"({"m":{"1":[{"x":true},null],"2":[]}})";
  CHECK(fate(nested) == nested);
  CHECK(fate(R"({"m":{"1":[{"x":7}]}})") == "!m.value.element.x");
  CHECK(fate(R"({"m":{"one":[]}})") == "!m.key");
  CHECK(fate(R"({"m":[]})") == "!m");
  // Table readers refuse a map that has a key twice.
  CHECK(fate(R"({"m":{"1":[],"1":[]}})") == "!m");
}

TEST_CASE("A flat JSON record fares the same with a nested field in front of it") {
  const std::string good =
      "{\"i\":-120,\"s\":\"caf\xC3\xA9 and more\", \"skipped\" : 0.5e-3,\"d\":1.25E2,\"b\":false,"
      "\"t\":1700000000000,\"a key that is too long to be remembered\":\"x\",\"n\":null,"
      "\"m\":12.50,\"f\":\"7\"}\r";
  const std::string columns =
      "i:int32,s:string,d:double,b:bool,t:timestamp,n:string,m:decimal(6,2),f:float";
  const std::string_view bytes = "{}[]\",:\\019-+.eEn \t\x01\x7F\xC3\xFF";
  Fate flat(columns);
  Fate nested(columns);
  std::mt19937 random(2);
  int rows = 0;
  for (int i = 0; i < 20'000; ++i) {
    std::string record = good;
    for (int edits = i % 3; edits > 0; --edits) {
      record.replace(2 + (random() % (record.size() - 2)), random() % 3, random() % 2,
                     bytes[random() % bytes.size()]);
    }
    if (i % 50 == 0) record.resize(2 + (random() % (record.size() - 2)));
    CAPTURE(record);
    const std::string fate = flat(record);
    REQUIRE(fate == nested("{\"x\":[]," + record.substr(1)));
    rows += fate.starts_with('!') ? 0 : 1;
  }
  CHECK(rows > 8000);
}

TEST_CASE("A learned shape takes the records that a parser takes, with the same values") {
  const std::string good = R"({"i":120,"s":"plain text","v":"","t":1700000000000,"b":true,)"
                           R"("n":null,"skipped":"ab","z":0, "a long key of a small number":7} )";
  const std::string columns = "i:int32,s:string,v:string,t:timestamp,b:bool,n:string,z:int64";
  const std::string_view bytes = "{}[]\",:\\019-.eEnt/ \t\x1F\x7F\x80\xFF";
  Fate nested(columns);
  std::mt19937 random(3);
  int rows = 0;
  for (int stream = 0; stream < 200; ++stream) {
    Fate flat(columns);
    for (int i = 0; i < 200; ++i) {
      std::string record = good;
      // In every other stream, one value varies in size.
      record.insert(record.find(R"("","t")") + 1, stream % 2 * random() % 20, 'x');
      if (i > 40 && i % 4 == 0) {
        record.replace(2 + (random() % (record.size() - 2)), random() % 4 == 0 ? 0 : 1,
                       random() % 4 == 0 ? 0 : 1, bytes[random() % bytes.size()]);
      }
      CAPTURE(record);
      const std::string fate = flat(record);
      REQUIRE(fate == nested("{\"x\":[]," + record.substr(1)));
      rows += fate.starts_with('!') ? 0 : 1;
    }
  }
  CHECK(rows > 33'000);
  CHECK(rows < 38'000);
}

TEST_CASE("Integers of every length keep their value") {
  Fate fate("n:int64");
  for (std::string digits = "9"; digits.size() <= 18;
       digits += static_cast<char>('0' + (digits.size() % 10))) {
    for (const std::string& record : {"{\"n\":" + digits + "}", "{\"n\":-" + digits + "}"})
      CHECK(fate(record) == record);
  }
}

TEST_CASE("The last integer that a column holds is taken, and the next is not") {
  Fate fate("n:int32,t:timestamp");
  CHECK(fate(R"({"n":2147483647,"t":253402300799999})") ==
        R"({"n":2147483647,"t":"9999-12-31T23:59:59.999Z"})");
  CHECK(fate(R"({"n":2147483648})") == "!n");
  CHECK(fate(R"({"t":253402300800000})") == "!t");
}

TEST_CASE("The short cut takes plain records in any order of fields, and no others") {
  const Schema schema = Must(ParseType("struct<a:string,b:string>")).children;
  const Member root{.members = {{"a", &schema[0].type, 0}, {"b", &schema[1].type, 1}},
                    .is_watched = false};
  FlatJson flat(root);
  const auto values = [&](const std::string& record) -> std::string {
    const std::string padded = record + std::string(FlatJson::kPadding, '}');
    TupleWriter row;
    row.Reset(schema.size());
    if (!flat.Read(std::string_view(padded).substr(0, record.size()), row)) return "left";
    return RowJsonWriter(schema).ToString(row.View());
  };
  CHECK(values(R"({"a":1,"c":true,"b":"x y"})") == R"({"a":"1","b":"x y"})");
  CHECK(values(R"({"b": -2.5e+3, "a": null})") == R"({"a":null,"b":"-2.5e+3"})");
  for (const std::string other :
       {R"({"a":1)", R"({"a":01})", R"({"a":1.})", R"({"a":"\n"})", R"({"a":[]})", R"({"a":1}x)",
        R"({"a":1,})", "{\"c\":\"\xFF\"}"}) {
    CHECK(values(other) == "left");
  }
}

TEST_CASE("CSV nulls depend on the column's type and on quotes") {
  Fate fate("s:string,n:double", RecordFormat::kCsv);
  CHECK(fate("NA,NA") == R"({"s":"NA","n":null})");
  CHECK(fate(",\\N") == R"({"s":null,"n":null})");
  CHECK(fate("\"\", 1e3 \r\n") == R"({"s":"","n":1000.0})");
  CHECK(fate("5\" disk,\"2\"") == R"({"s":"5\" disk","n":2.0})");
  CHECK(fate("a,1,2") == "!");
  CHECK(fate("\"a\"b,1") == "!");
  CHECK(fate("\xE9,1") == "!s");
  Fate dashes("s:string,n:double", RecordFormat::kCsv,
              [](DecodeOptions& options) { options.csv.nulls = {"-"}; });
  CHECK(dashes("-,-") == R"({"s":null,"n":null})");
  CHECK(dashes("x,NA") == "!n");
}

TEST_CASE("A CSV number with marks is read only in a way that it cannot be mistaken for") {
  const auto fate = [](std::string_view number, std::optional<char> decimal = std::nullopt) {
    return Fate("n:double", RecordFormat::kCsv, [&](DecodeOptions& options) {
      options.csv.delimiter = ';';
      options.csv.decimal = decimal;
    })(number);
  };
  for (const char* number : {"-1234,5", "-1.234,5", "-1,234.5", "-1,2345e3"})
    CHECK(fate(number) == R"({"n":-1234.5})");
  CHECK(fate("0,125") == R"({"n":0.125})");
  CHECK(fate("1,234,567") == R"({"n":1234567.0})");
  CHECK(fate("1.234", ',') == R"({"n":1234.0})");
  for (const char* number : {"1,234", "1,23,4", "12,34.5", "1.2.3"}) CHECK(fate(number) == "!n");
  CHECK(fate("1.5", ',') == "!n");
  CHECK(fate("1,5", '.') == "!n");
}

TEST_CASE("A mangled record never affects the one after it") {
  const std::string good = R"({"a":[1,2],"m":{"k":{"x":"y"}},"t":"2024-01-01T00:00:00Z"})";
  Fate fate("a:list<int64>,m:map<string,struct<x:string>>,t:timestamp");
  std::mt19937 random(1);
  for (int i = 0; i < 20'000; ++i) {
    std::string mangled = good;
    for (int edits = 1 + (i % 3); edits > 0; --edits) {
      mangled.replace(random() % mangled.size(), random() % 3, 1, R"({}[]",:\0n )"[random() % 11]);
    }
    fate(mangled);
    REQUIRE(fate(good) == good);
  }
}

}  // namespace
}  // namespace tailrace::test

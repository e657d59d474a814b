#include <inttypes.h>

#include "analysis/base/text.h"
#include "tests/unit/unit.h"

static int64_t parsed(const char *text)
{
    int64_t bytes = 0;
    return vt_size_parse(text, &bytes) ? bytes : VT_NULL;
}

UNIT_TEST(reads_sizes_as_people_type_them)
{
    static const char *const eight_gib[] = {
        "8G",   "8g",    "8GiB",      "8gb",      "8 gb",       " 8 GB ",      "8Gi",
        "8.0G", "8192M", "8,192 MiB", "8388608k", "8589934592", "8589934592 B"};
    for (size_t i = 0; i < VT_COUNT(eight_gib); i++)
        assert_int_equal(parsed(eight_gib[i]), 8589934592);
    assert_int_equal(parsed("7.5G"), 8053063680);
    assert_int_equal(parsed(".5k"), 512);
    assert_int_equal(parsed("1T"), 1099511627776);
    assert_int_equal(parsed("0"), 0);
}

UNIT_TEST(refuses_what_it_would_have_to_guess)
{
    static const char *const texts[] = {
        "",     "G",    ".",   "-8G", "7.5", "7,5G", "8,19M", "7,500G", "8GG",        "8e9",
        "0x10", "8 8G", "80%", "8iB", "inf", "8P",   "8G 1",  "1.2.3G", "9999999999T"};
    for (size_t i = 0; i < VT_COUNT(texts); i++)
        assert_int_equal(parsed(texts[i]), VT_NULL);
}

UNIT_TEST(plain_bytes_are_exact)
{
    uint64_t seed = 2;
    for (int i = 0; i < 10000; i++) {
        int64_t bytes = (int64_t)random_below(&seed, UINT64_C(1) << (1 + i % 53));
        VT_AUTO_FREE char *text = vt_format("%" PRId64, bytes);
        assert_int_equal(parsed(text), bytes);
    }
}

UNIT_TEST(labels)
{
    assert_string_equal(vt_size(1).text, "1 byte");
    assert_string_equal(vt_size(1023).text, "1,023 bytes");
    assert_string_equal(vt_size(1024).text, "1.0 KiB");
    assert_string_equal(vt_size(25 * VT_MIB / 2).text, "12.5 MiB");
    assert_string_equal(vt_size(100 * VT_MIB - 1).text, "100 MiB");
    assert_string_equal(vt_size(-8423 * VT_MIB).text, "-8,423 MiB");
    assert_string_equal(vt_size(VT_NULL).text, "unknown");
    assert_string_equal(vt_mib(0).text, "0");
    assert_string_equal(vt_mib(512).text, "<0.1");
    assert_string_equal(vt_mib_signed(732 * VT_MIB).text, "+732");
    assert_string_equal(vt_mib_signed(-686 * VT_MIB).text, "-686");
    assert_string_equal(vt_mib_signed(VT_NULL).text, "unknown");
    assert_string_equal(vt_number(-INT64_MAX).text, "-9,223,372,036,854,775,807");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_sizes_as_people_type_them),
        cmocka_unit_test(refuses_what_it_would_have_to_guess),
        cmocka_unit_test(plain_bytes_are_exact),
        cmocka_unit_test(labels),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

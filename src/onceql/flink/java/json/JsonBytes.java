package onceql;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.math.BigDecimal;
import java.util.Arrays;
import org.apache.flink.core.memory.MemorySegment;
import org.apache.flink.core.memory.MemorySegmentFactory;
import org.apache.flink.table.data.StringData;
import org.apache.flink.table.data.binary.BinaryStringData;

/** A cursor over strict JSON in UTF-8. It throws at anything else. */
final class JsonBytes {
    static final RuntimeException NOT_PLAIN = new RuntimeException(null, null, false, false) {};
    private static final byte[] NULL = "null".getBytes(UTF_8), TRUE = "true".getBytes(UTF_8), FALSE = "false".getBytes(UTF_8);
    private static final int MOST_DEPTH = 32, MOST_DIGITS = 40, DIGITS_OF_A_LONG = 18;

    private byte[] bytes;
    private int at;

    static void require(boolean plain) {
        if (!plain) {
            throw NOT_PLAIN;
        }
    }

    void start(byte[] record) {
        bytes = record;
        at = 0;
    }

    int position() {
        return at;
    }

    byte[] bytesSince(int start) {
        return Arrays.copyOfRange(bytes, start, at);
    }

    void skipSpace() {
        for (byte next; (next = bytes[at]) <= ' ' && (next == ' ' || next == '\n' || next == '\r' || next == '\t'); ) {
            at++;
        }
    }

    /** Punctuation, which may come after space. */
    boolean takes(char sign) {
        skipSpace();
        return follows(sign);
    }

    boolean follows(byte[] word) {
        if (!Words.holds(bytes, at, word)) {
            return false;
        }
        at += word.length;
        return true;
    }

    private boolean follows(int sign) {
        if (bytes[at] != sign) {
            return false;
        }
        at++;
        return true;
    }

    boolean followsNull() {
        return bytes[at] == 'n' && follows(NULL);
    }

    void expect(int sign) {
        require(follows(sign));
    }

    boolean bool() {
        boolean value = follows(TRUE);
        require(value || follows(FALSE));
        return value;
    }

    long integer() {
        boolean negative = follows('-');
        int start = at;
        long value = follows('0') ? 0 : digits();
        require(at - start <= DIGITS_OF_A_LONG);
        return negative ? -value : value;
    }

    String number() {
        int start = at;
        skipNumber();
        return new String(bytes, start, at - start, ISO_8859_1);
    }

    BigDecimal decimal() {
        return new BigDecimal(number());
    }

    int digitsAfter(int sign, int count) {
        expect(sign);
        int value = 0;
        for (int index = 0; index < count; index++) {
            int digit = bytes[at + index] - '0';
            require(digit >= 0 && digit <= 9);
            value = value * 10 + digit;
        }
        at += count;
        return value;
    }

    /** Of the fraction of a second, if one follows. */
    int nanos() {
        if (!follows('.')) {
            return 0;
        }
        int start = at, value = (int) digits();
        require(at - start <= 9);
        for (int places = at - start; places < 9; places++) {
            value *= 10;
        }
        return value;
    }

    /** A string with no escape. */
    String text() {
        int start = at + 1;
        skipString(false);
        return new String(bytes, start, at - 1 - start, UTF_8);
    }

    /** One with no escape, as Flink's is once it has been copied: with a String, and with its bytes. */
    StringData string() {
        int start = at + 1;
        boolean ascii = skipString(false);
        byte[] utf8 = Arrays.copyOfRange(bytes, start, at - 1);
        // One that had only bytes would compare in another order.
        String text = new String(utf8, ascii ? ISO_8859_1 : UTF_8);
        return new BinaryStringData(new MemorySegment[] {MemorySegmentFactory.wrap(utf8)}, 0, utf8.length, text);
    }

    void skipValue(int depth) {
        require(depth < MOST_DEPTH);
        byte first = bytes[at];
        if (first == '"') {
            skipString(true);
        } else if (first == '{' || first == '[') {
            skipMembers(first == '{', depth);
        } else if (first == 't' || first == 'f') {
            bool();
        } else if (!followsNull()) {
            skipNumber();
        }
    }

    private void skipMembers(boolean named, int depth) {
        char closing = named ? '}' : ']';
        at++;
        if (takes(closing)) {
            return;
        }
        do {
            skipSpace();
            if (named) {
                skipString(false);
                require(takes(':'));
                skipSpace();
            }
            skipValue(depth + 1);
        } while (takes(','));
        require(takes(closing));
    }

    /** Returns whether it was all ASCII. */
    private boolean skipString(boolean escapes) {
        expect('"');
        int start = at;
        boolean ascii = true;
        for (byte next; (next = nextOfNote()) != '"'; ) {
            if (next == '\\') {
                require(escapes);
                skipEscape();
            } else {
                require(next < 0);
                ascii = false;
            }
        }
        require(ascii || new String(bytes, start, at - start, UTF_8).indexOf('\uFFFD') < 0);
        return ascii;
    }

    /** Takes bytes up to a quote, a backslash or one that is no printable ASCII, and returns that. */
    private byte nextOfNote() {
        at = Words.plainUntil(bytes, at);
        byte next;
        do {
            next = bytes[at++];
        } while (next != '"' && next != '\\' && next >= ' ');
        return next;
    }

    private void skipEscape() {
        if (!follows('u')) {
            require("\"\\/bfnrt".indexOf(bytes[at++]) >= 0);
            return;
        }
        for (int count = 0; count < 4; count++) {
            require(Character.digit(bytes[at++], 16) >= 0);
        }
    }

    private void skipNumber() {
        follows('-');
        if (!follows('0')) {
            digits();
        }
        if (follows('.')) {
            digits();
        }
        if (follows('e') || follows('E')) {
            if (!follows('+')) {
                follows('-');
            }
            int start = at;
            digits();
            require(at - start <= 3);
        }
    }

    /** At least one. The value is right only if a long holds it. */
    private long digits() {
        int end = at;
        long value = 0;
        for (byte next; (next = bytes[end]) >= '0' && next <= '9'; end++) {
            value = value * 10 + next - '0';
        }
        require(end > at && end - at <= MOST_DIGITS);
        at = end;
        return value;
    }
}

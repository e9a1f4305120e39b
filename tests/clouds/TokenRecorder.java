import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.List;
import java.util.Map;
import java.util.Set;
import javax.security.auth.callback.Callback;
import javax.security.auth.login.AppConfigurationEntry;
import org.apache.kafka.common.security.auth.AuthenticateCallbackHandler;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerValidatorCallback;
import org.apache.kafka.common.security.oauthbearer.internals.secured.BasicOAuthBearerToken;

/** Lets a broker take any bearer token, and adds each to the file that TOKENS names. */
public class TokenRecorder implements AuthenticateCallbackHandler {
  @Override
  public void configure(Map<String, ?> settings, String mechanism, List<AppConfigurationEntry> logins) {}

  @Override
  public void handle(Callback[] callbacks) throws IOException {
    for (Callback callback : callbacks) {
      if (!(callback instanceof OAuthBearerValidatorCallback check)) continue;
      Files.writeString(Path.of(System.getenv("TOKENS")), check.tokenValue() + "\n",
          StandardOpenOption.CREATE, StandardOpenOption.APPEND);
      long now = System.currentTimeMillis();
      check.token(new BasicOAuthBearerToken(check.tokenValue(), Set.of(), now + 60_000, "pipeline", now));
    }
  }

  @Override
  public void close() {}
}
